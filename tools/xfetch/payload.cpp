#include "payload.hpp"

#include <filesystem>
#include <map>

#include "exit_code.hpp"
#include "input.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

namespace http = xf::http;

// A smaller file is held in memory, so that it can be sent again after a redirect.
constexpr std::uintmax_t largest_held_file = std::uintmax_t{16} * 1024 * 1024;

http::body body_of_file(const std::string& path) {
  std::error_code not_regular;
  const std::uintmax_t size = std::filesystem::file_size(path, not_regular);
  if (path == "-" || not_regular || size <= largest_held_file) return contents_of(path);
  xf::result<http::body> opened = http::body::from_file(path).result();
  if (!opened) throw failure(exit_code::cannot_read, std::string(opened.error().message()));
  return std::move(opened).value();
}

http::body joined_data(const std::vector<datum>& data) {
  if (data.size() == 1 && data[0].binary && data[0].text.starts_with('@')) return body_of_file(data[0].text.substr(1));
  std::string all;
  for (const auto& [text, binary] : data) {
    std::string part = text.starts_with('@') ? (binary ? contents_of : text_of)(text.substr(1)) : text;
    if (text.starts_with('@') && !binary) std::erase_if(part, [](char c) { return c == '\r' || c == '\n'; });
    all.append(all.empty() ? "" : "&").append(part);
  }
  return all;
}

std::string type_by_extension(const std::string& filename) {
  const std::map<std::string, std::string> types = {
      {".gif", "image/gif"},  {".htm", "text/html"},       {".html", "text/html"}, {".jpeg", "image/jpeg"},
      {".jpg", "image/jpeg"}, {".pdf", "application/pdf"}, {".png", "image/png"},  {".svg", "image/svg+xml"},
      {".txt", "text/plain"}, {".xml", "application/xml"}};
  const auto found = types.find(std::filesystem::path(filename).extension());
  return found != types.end() ? found->second : "";
}

// Quotes keep a semicolon from ending it.
std::string take_word(std::string_view& rest) {
  const std::size_t close = rest.starts_with('"') ? rest.find('"', 1) : std::string_view::npos;
  if (close == std::string_view::npos) return cut(rest, ';');
  std::string word(rest.substr(1, close - 1));
  rest.remove_prefix(close);
  cut(rest, ';');
  return word;
}

[[noreturn]] void refuse_attribute(const std::string& part, const std::string& attribute) {
  throw failure(exit_code::usage,
                "-F " + part + ": \"" + attribute +
                    "\" is neither type nor filename; put a text that has a semicolon in double quotes");
}

void add_part(http::multipart_writer& form, std::string_view spec) {
  if (spec.find('=') == std::string_view::npos) {
    throw failure(exit_code::usage, "-F " + std::string(spec) + ": it is not NAME=CONTENT");
  }
  const std::string name = cut(spec, '=');
  const bool is_upload = spec.starts_with('@');
  const bool is_file = is_upload || spec.starts_with('<');
  spec.remove_prefix(is_file ? 1 : 0);
  const std::string word = take_word(spec);

  http::part_options options;
  if (is_upload) options.filename = std::filesystem::path(word).filename();
  while (!spec.empty()) {
    spec.remove_prefix(std::min(spec.find_first_not_of(' '), spec.size()));
    const std::string attribute = cut(spec, '=');
    if (attribute == "filename") {
      options.filename = take_word(spec);
    } else if (attribute == "type") {
      options.content_type = cut(spec, ';');
    } else if (!options.content_type.empty()) {
      options.content_type += "; " + attribute + '=' + cut(spec, ';');
    } else {
      refuse_attribute(name, attribute);
    }
  }
  if (options.content_type.empty() && options.filename) options.content_type = type_by_extension(*options.filename);
  form.add(name, is_file ? body_of_file(word) : http::body(word), options);
}

}  // namespace

std::optional<http::typed_body> payload_of(const flags& given) {
  if (!given.data.empty()) return http::typed_body("application/x-www-form-urlencoded", joined_data(given.data));
  if (given.form.empty()) return std::nullopt;
  http::multipart_writer form;
  for (const std::string& spec : given.form) add_part(form, spec);
  return form.finish();
}

}  // namespace xfetch
