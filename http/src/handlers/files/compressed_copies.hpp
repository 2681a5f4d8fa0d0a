#pragma once

#include <optional>
#include <string_view>

#include <xfuture/http/response.hpp>

#include "http/internal/memory_account.hpp"

// The process keeps what it has compressed of static files. A copy is found by the file's tag, and is used only after
// the answer's body has been compared with what was compressed, so none can be stale.
namespace xf::http::detail {

/// Whether it is all of a file, and small enough for a copy to be kept.
bool is_static_file(const response& answer) noexcept;

/// The body of such an answer in that coding. What is new is compressed on the pool. It gives nothing if memory is
/// short or the file cannot be read whole. It borrows `answer`, and leaves its body unread.
xfuture<std::optional<bytes>> compressed_copy(const response& answer, std::string_view coding, account_handle account);

}  // namespace xf::http::detail
