#include "http/src/content/form_part.hpp"

#include <xfuture/http/error.hpp>

#include "http/src/content/field_parameters.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/percent.hpp"

namespace xf::http::detail {
namespace {

// Browsers escape these three in a name, and no other, not even the percent sign.
std::string without_form_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::string_view start = text.substr(0, 3);
    const bool is_escape = start == "%22" || start == "%0D" || start == "%0A";
    plain += is_escape ? decode_query(start)[0] : text.front();
    text.remove_prefix(is_escape ? start.size() : 1);
  }
  return plain;
}

// .NET and mail libraries put a name past ASCII in `filename*=UTF-8'language'encoded`.
std::optional<std::string> filename_in(const field_parameters& parameters) {
  if (const std::optional<std::string> extended = parameters.find("filename*")) {
    std::string_view rest = *extended;
    const bool is_utf8 = equals_ignoring_case(take_until(rest, '\''), "utf-8");
    take_until(rest, '\'');
    if (std::optional<std::string> decoded = decode_path(rest); decoded && is_utf8) return decoded;
    if (!parameters.find("filename")) return "";
  }
  const std::optional<std::string> plain = parameters.find("filename");
  if (!plain) return std::nullopt;
  return without_form_escapes(*plain);
}

}  // namespace

form_part part_with_head(headers head) {
  const std::vector<std::string_view> dispositions = head.get_all("content-disposition");
  if (dispositions.size() != 1 || !is_of_kind(dispositions[0], "form-data")) {
    throw error(400, "a part of the form does not have one Content-Disposition of form-data");
  }
  const std::optional<field_parameters> parameters = field_parameters::parse(dispositions[0]);
  if (!parameters) throw error(400, "a part of the form has a malformed Content-Disposition");
  const std::optional<std::string> name = parameters->find("name");
  if (!name) throw error(400, "a part of the form has no name");

  form_part part{.name = without_form_escapes(*name),
                 .filename = filename_in(*parameters),
                 .content_type = std::string(head.get("content-type").value_or("text/plain"))};
  part.headers = std::move(head);
  return part;
}

}  // namespace xf::http::detail
