#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/http/body.hpp>

namespace xf::http {

/// A body, and the `Content-Type` to send it under.
struct typed_body {
  typed_body(std::string its_type, body its_content) : type(std::move(its_type)), content(std::move(its_content)) {}

  std::string type;
  body content;
};

/// "a=1&b=two+words", for the query of a URL.
std::string encode_query(const std::vector<std::pair<std::string, std::string>>& pairs);
/// The same as a body, as a browser sends a form without files.
typed_body encode_form(const std::vector<std::pair<std::string, std::string>>& pairs);

struct part_options {
  std::optional<std::string> filename = {};  ///< makes the part a file
  std::string content_type = {};             ///< if empty, a file is application/octet-stream and the rest has none
};

/// Puts together a `multipart/form-data` body. It has one owner, on any thread.
class multipart_writer {
 public:
  /// Takes `content` over, and reads it only when the whole is read.
  /// Throws an `argument` error if a name or the type holds a control character that cannot be escaped.
  multipart_writer& add(std::string_view name, body content, const part_options& options = {});

  /// Leaves the writer empty. The result is in memory if every part is, and has a size if every part has one.
  typed_body finish();

 private:
  std::vector<std::pair<headers, body>> parts_;
};

}  // namespace xf::http
