#pragma once

#include <string_view>
#include <vector>

#include <xfuture/core/token.hpp>

#include "http/src/json/numbers.hpp"
#include "http/src/json/shape.hpp"

namespace xf::http::detail {

/// A parsed text. Unlike a bare `nlohmann::json` it is destroyed without allocating, so memory may run out meanwhile.
class json_document {
 public:
  json_document() = default;
  json_document(const json_document&) = delete;
  json_document& operator=(const json_document&) = delete;
  ~json_document() { take_apart(root); }

  /// `shape` is the text's. Throws a 400 that says what is wrong, and `cancelled` soon after `stop` is requested.
  void parse(std::string_view text, const json_shape& shape, const token& stop);

  nlohmann::json root;
  rounded_numbers rounded;

 private:
  class builder;

  void take_apart(nlohmann::json& value) noexcept;

  std::vector<nlohmann::json*> path_;  // has room for the document's depth
};

/// What an exception of nlohmann's says, less its tag and any quotation of the text.
std::string_view explanation_of(const nlohmann::json::exception& cause) noexcept;
inline constexpr std::size_t longest_explanation = 200;

}  // namespace xf::http::detail
