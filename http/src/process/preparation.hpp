#pragma once

#include <cstddef>

// What `http::serve` changes in its process.
namespace xf::http::detail {

void outlive_broken_pipes() noexcept;
void raise_descriptor_limit(std::size_t max_connections) noexcept;

}  // namespace xf::http::detail
