#include <strings.h>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t largest_file_in_mebibytes = 64;
constexpr std::string_view plain_text = "text/plain; charset=utf-8";

bool same_word(const char* left, const char* right) { return ::strcasecmp(left, right) == 0; }

void add_field(http::headers& fields, std::string_view name, const setting& value) {
  const std::string& text = value.text();
  value.blame([&] { fields.add(name, text); });
}

http::headers read_headers(const setting& headers) {
  http::headers fields;
  for (const setting& header : headers.members()) {
    const std::string& name = header.key();
    if (same_word(name.c_str(), "Content-Length") || same_word(name.c_str(), "Transfer-Encoding")) {
      header.refuse("the server sets this header itself");
    }
    if (fields.contains(name)) header.refuse("the header is repeated: give it a list of values");
    for (const setting& value : header.as_items()) add_field(fields, name, value);
  }
  return fields;
}

bytes read_content(const setting& file) {
  const std::string path = file.path();
  return file.blame([&] { return read_file(path, largest_file_in_mebibytes); });
}

}  // namespace

http::handler read_respond(const setting& respond) {
  respond.allow_only({"status", "body", "file", "content_type", "headers"});
  int status = 200;
  if (const auto given = respond.find("status")) status = static_cast<int>(given->whole_number(200, 599));

  const std::optional<setting> body = respond.find("body");
  const std::optional<setting> file = respond.find("file");
  if (body && file) respond.refuse("give a body or a file, and not both");
  bytes content;
  if (body) content = body->text();
  if (file) content = read_content(*file);
  if (!content.empty() && (status == 204 || status == 205 || status == 304)) {
    respond.refuse("a response of status " + std::to_string(status) + " cannot have a body");
  }

  http::headers fields;
  if (const auto headers = respond.find("headers")) fields = read_headers(*headers);
  if (const auto type = respond.find("content_type")) {
    if (fields.contains("Content-Type")) type->refuse("headers has a Content-Type too");
    if (type->text().find('/') == std::string::npos) type->expected(R"(a media type such as "text/html")");
    add_field(fields, "Content-Type", *type);
  } else if (!content.empty() && !fields.contains("Content-Type")) {
    fields.add("Content-Type", file ? type_of_file(file->text(), content.view()) : plain_text);
  }
  return [status, fields, content] { return http::response(status, fields, content); };
}

}  // namespace xf::conf::detail
