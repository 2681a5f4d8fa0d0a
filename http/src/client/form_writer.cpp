#include <xfuture/http/form_writer.hpp>

#include <algorithm>
#include <random>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"
#include "http/src/client/escape.hpp"
#include "http/src/message/ascii.hpp"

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

// Nobody can guess it, so no content can hold it.
std::string new_boundary() {
  std::random_device source;
  std::string boundary = "xfuture-";
  for (int count = 0; count < 4; ++count) boundary += std::to_string(source());
  return boundary;
}

struct body_sequence {
  xfuture<detail::piece> next() {
    for (; position < bodies.size(); bodies[position++] = {}) {
      detail::piece found = co_await bodies[position].read();
      if (found) co_return found;
    }
    co_return std::nullopt;
  }

  std::vector<body> bodies;
  std::size_t position = 0;
};

body joined_bodies(std::vector<body> bodies) {
  if (std::ranges::none_of(bodies, [](const body& each) { return detail::access::source_of(each) != nullptr; })) {
    std::string all;
    for (const body& each : bodies) all += detail::access::bytes_of(each).view();
    return all;
  }
  std::optional<std::uint64_t> size = 0;
  for (const body& each : bodies) {
    const std::optional<std::uint64_t> own = each.size();
    size = size && own ? std::optional(*size + *own) : std::nullopt;
  }
  return body::from_reader([all = body_sequence{std::move(bodies)}]() mutable { return all.next(); }, size);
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
  const std::string boundary = new_boundary();
  std::vector<body> bodies;
  const auto delimiter = [&] { return (bodies.empty() ? "--" : "\r\n--") + boundary; };
  for (auto& [fields, content] : std::exchange(parts_, {})) {
    bodies.emplace_back(delimiter().append("\r\n").append(detail::headers_access::wire(fields)).append("\r\n"));
    bodies.push_back(std::move(content));
  }
  bodies.emplace_back(delimiter() + "--\r\n");
  return {"multipart/form-data; boundary=" + boundary, joined_bodies(std::move(bodies))};
}

}  // namespace xf::http
