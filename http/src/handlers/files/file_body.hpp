#pragma once

#include <cstdint>
#include <memory>

#include <xfuture/http/body.hpp>

#include "http/src/handlers/files/open_file.hpp"

namespace xf::http::detail {

using shared_file = std::shared_ptr<const open_file>;

/// `size` bytes of a regular file.
body unread_body_of(shared_file source, std::uint64_t offset, std::uint64_t size);
/// The same, but a few are read at once if they can be, since that is cheaper than sending a file.
body body_of(shared_file source, std::uint64_t offset, std::uint64_t size, disk_wait wait);
/// For a body that one of those two gave, or any that is in memory.
body copy_of_unread(const body& original);
/// From 1 to `most` bytes of such a body, without reading it. Gives nothing, or throws, as `open_file::read` does.
std::optional<bytes> peek_at(const body& content, std::uint64_t offset, std::size_t most, disk_wait wait);

}  // namespace xf::http::detail
