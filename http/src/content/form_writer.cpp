#include <xfuture/http/form_writer.hpp>

#include <algorithm>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/internal/random.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/escape.hpp"
#include "http/src/message/joined_bodies.hpp"

namespace xf::http {
namespace {

std::string form_escaped(std::string_view text) {
  std::string escaped = detail::escape(text, [](char c) {
    return detail::is_letter(c) || detail::is_digit(c) || c == ' ' || c == '*' || c == '-' || c == '.' || c == '_';
  });
  std::ranges::replace(escaped, ' ', '+');
  return escaped;
}

// As browsers write it, but for the backslash, which most servers would take for an escape.
std::string quoted_for_part(std::string_view text) {
  return '"' + detail::escape(text, [](char c) { return c != '"' && c != '\r' && c != '\n' && c != '\\'; }) + '"';
}

}  // namespace

std::string encode_query(const std::vector<std::pair<std::string, std::string>>& pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    text.append(text.empty() ? "" : "&").append(form_escaped(name)).append("=").append(form_escaped(value));
  }
  return text;
}

typed_body encode_form(const std::vector<std::pair<std::string, std::string>>& pairs) {
  return {"application/x-www-form-urlencoded", encode_query(pairs)};
}

multipart_writer& multipart_writer::add(std::string_view name, body content, const part_options& options) {
  std::string disposition = "form-data; name=" + quoted_for_part(name);
  if (options.filename) disposition += "; filename=" + quoted_for_part(*options.filename);
  headers fields{{"Content-Disposition", disposition}};
  if (options.filename || !options.content_type.empty()) {
    fields.add("Content-Type", options.content_type.empty() ? "application/octet-stream" : options.content_type);
  }
  parts_.emplace_back(std::move(fields), std::move(content));
  return *this;
}

typed_body multipart_writer::finish() {
  const std::string boundary = detail::random_name();
  std::vector<body> bodies;
  const auto delimiter = [&] { return (bodies.empty() ? "--" : "\r\n--") + boundary; };
  for (auto& [fields, content] : std::exchange(parts_, {})) {
    bodies.emplace_back(delimiter().append("\r\n").append(detail::headers_access::wire(fields)).append("\r\n"));
    bodies.push_back(std::move(content));
  }
  bodies.emplace_back(delimiter() + "--\r\n");
  return {"multipart/form-data; boundary=" + boundary, detail::joined_bodies(std::move(bodies))};
}

}  // namespace xf::http
