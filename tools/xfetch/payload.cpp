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

http::body body_of_file(const std::string& path, std::uint64_t offset = 0) {
  std::error_code not_regular;
  const std::uintmax_t size = std::filesystem::file_size(path, not_regular);
  if (path == "-" || not_regular || size <= largest_held_file) {
    return std::move(contents_of(path).erase(0, offset));
  }
  xf::result<http::body> opened = http::body::from_file(path, offset).result();
  if (!opened) throw failure(exit_code::cannot_read, std::string(opened.error().message()));
  return std::move(opened).value();
}

// "TEXT", "=TEXT", "NAME=TEXT", "@FILE" or "NAME@FILE", where the name is already encoded.
std::string urlencoded(const std::string& spec) {
  const std::size_t mark = spec.find('=') != std::string::npos ? spec.find('=') : spec.find('@');
  if (mark == std::string::npos) return percent_encoded(spec, "+");
  const std::string rest = spec.substr(mark + 1);
  return spec.substr(0, mark) + (mark == 0 ? "" : "=") +
         percent_encoded(spec[mark] == '@' ? contents_of(rest) : rest, "+");
}

bool names_exact_file(const datum& each) {
  return each.text.starts_with('@') && (each.kind == data_kind::binary || each.kind == data_kind::json);
}

std::string text_for(const datum& each) {
  if (each.kind == data_kind::urlencoded) return urlencoded(each.text);
  if (names_exact_file(each)) return contents_of(each.text.substr(1));
  return each.kind == data_kind::text && each.text.starts_with('@') ? one_line_of(each.text.substr(1)) : each.text;
}

std::string joined_data(const std::vector<datum>& data) {
  std::string all;
  for (const datum& each : data)
    all.append(all.empty() || each.kind == data_kind::json ? "" : "&").append(text_for(each));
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

void add_part(http::multipart_writer& form, std::string_view spec, bool literal) {
  if (spec.find('=') == std::string_view::npos) {
    throw failure(exit_code::usage, "-F " + std::string(spec) + ": it is not NAME=CONTENT");
  }
  const std::string name = cut(spec, '=');
  if (literal) {
    form.add(name, std::string(spec));
    return;
  }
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

bool posts(const flags& given) { return (!given.data.empty() && !given.get) || !given.form.empty(); }

bool sends_json(const flags& given) { return std::ranges::count(given.data, data_kind::json, &datum::kind) != 0; }

std::optional<http::typed_body> payload_of(const flags& given) {
  if (!posts(given)) return std::nullopt;
  if (!given.form.empty()) {
    http::multipart_writer form;
    for (const form_part& part : given.form) add_part(form, part.spec, part.literal);
    return form.finish();
  }
  const std::vector<datum>& data = given.data;
  const bool is_one_file = data.size() == 1 && names_exact_file(data[0]);
  return http::typed_body(sends_json(given) ? "application/json" : "application/x-www-form-urlencoded",
                          is_one_file ? body_of_file(data[0].text.substr(1)) : http::body(joined_data(data)));
}

std::string query_of(const flags& given) {
  std::string query = given.get ? joined_data(given.data) : "";
  for (const std::string& spec : given.query) {
    query.append(query.empty() ? "" : "&").append(spec.starts_with('+') ? spec.substr(1) : urlencoded(spec));
  }
  return query;
}

const std::string* upload_for(const flags& given, std::size_t index) {
  return index < given.uploads.size() && !given.uploads[index].empty() ? &given.uploads[index] : nullptr;
}

bool is_standard_input(const std::string& upload) { return upload == "-" || upload == "."; }

bool is_stream(const std::string& upload) {
  std::error_code shows_on_opening;
  return is_standard_input(upload) || std::filesystem::is_other(upload, shows_on_opening);
}

http::typed_body upload_of(const flags& given, const std::string& upload, http::headers& fields) {
  if (is_stream(upload)) {
    if (given.resume_at) throw failure(exit_code::usage, "-C cannot resume the upload of a pipe");
    return {"", stream_of(is_standard_input(upload) ? "-" : upload)};
  }
  http::body whole = body_of_file(upload);
  const std::uint64_t offset = given.resume_at.value_or(0);
  const std::uint64_t size = whole.size().value_or(0);
  if (offset == 0 && (!given.resume_by_size || size == 0)) return {"", std::move(whole)};
  if (offset >= size) throw failure(exit_code::cut_short, upload + " has no bytes from " + std::to_string(offset));
  fields.set("Content-Range",
             "bytes " + std::to_string(offset) + '-' + std::to_string(size - 1) + '/' + std::to_string(size));
  return {"", body_of_file(upload, offset)};
}

}  // namespace xfetch
