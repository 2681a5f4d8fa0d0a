#pragma once

#include <string_view>

namespace xf::http::detail {

/// What a request's Accept-Encoding fields say. It borrows the request's wire lines.
class accepted_codings {
 public:
  explicit accepted_codings(std::string_view lines) noexcept;

  /// How much the client wants a content coding, from 0, which is not at all, to 1000.
  int weight_of(std::string_view coding) const noexcept;

 private:
  std::string_view lines_;  // from the first of those fields to the last
};

}  // namespace xf::http::detail
