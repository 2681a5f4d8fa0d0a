#pragma once

namespace xf::http::detail {

/// Whether another process has taken this one's listeners over. Any thread.
bool has_been_upgraded() noexcept;

}  // namespace xf::http::detail
