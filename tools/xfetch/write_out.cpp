#include "write_out.hpp"

#include <unistd.h>

#include <array>

#include <nlohmann/json.hpp>
#include <xfuture/core/log.hpp>

#include "output.hpp"
#include "passwords.hpp"
#include "printable.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

using json = nlohmann::json;

json text_or_null(std::string_view text) { return text.empty() ? json() : json(text); }

std::string json_text_of(const json& value) { return value.dump(-1, ' ', true, json::error_handler_t::replace); }

void add_sizes_and_times(json& all, const record& seen) {
  const auto seconds = [](xf::clock::duration time) {
    return std::chrono::duration<double>(std::chrono::ceil<std::chrono::microseconds>(time)).count();
  };
  const double total = seconds(std::max(xf::clock::now() - seen.start, xf::clock::duration(1)));
  all["size_download"] = seen.downloaded;
  all["size_header"] = seen.heads.size();
  all["size_request"] = seen.request_bytes;
  all["size_upload"] = seen.uploaded;
  all["speed_download"] = static_cast<std::uint64_t>(static_cast<double>(seen.downloaded) / total);
  all["speed_upload"] = static_cast<std::uint64_t>(static_cast<double>(seen.uploaded) / total);
  all["time_namelookup"] = seconds(seen.looked_up);
  all["time_connect"] = seconds(seen.connected);
  all["time_appconnect"] = seconds(seen.secured);
  all["time_pretransfer"] = seconds(seen.began_sending);
  all["time_redirect"] = seconds(seen.redirected);
  all["time_starttransfer"] = seconds(seen.first_head);
  all["time_total"] = total;
}

json variables_of(const flags& given, std::size_t index, const record& seen, const ending& end) {
  const auto host_of = [](const xf::net::address& place) {
    return place.family() == xf::net::address_family::none ? "" : place.host();
  };
  json all;
  all["content_type"] = text_or_null(seen.fields.get("content-type").value_or(""));
  all["errormsg"] = text_or_null(masked(end.message, given.passwords));
  all["exitcode"] = static_cast<int>(end.code);
  all["filename_effective"] = text_or_null(end.file);
  all["http_code"] = seen.status;
  all["response_code"] = seen.status;
  all["http_version"] = seen.version.empty() ? "0" : seen.version == "HTTP/1.0" ? "1" : seen.version.substr(5);
  all["local_ip"] = host_of(seen.connection.local);
  all["local_port"] = seen.connection.local.port();
  all["remote_ip"] = host_of(seen.connection.peer);
  all["remote_port"] = seen.connection.peer.port();
  all["method"] = seen.method;
  all["num_connects"] = seen.connects;
  all["num_headers"] = std::ranges::distance(seen.fields);
  all["num_redirects"] = seen.redirects;
  all["redirect_url"] = text_or_null(seen.location());
  all["referer"] = text_or_null(seen.referer);
  all["scheme"] = text_or_null(seen.url.empty() ? "" : seen.url.starts_with("https:") ? "HTTPS" : "HTTP");
  all["ssl_verify_result"] = end.code == exit_code::bad_certificate || (given.insecure && seen.connection.tls) ? 1 : 0;
  all["url"] = given.urls[index];
  all["url_effective"] = seen.url;
  all["urlnum"] = index;
  add_sizes_and_times(all, seen);
  return all;
}

std::string variable_named(const std::string& name, const json& all, const record& seen) {
  if (name == "json") return json_text_of(all);
  if (name == "header_json") {
    json fields = json::object();
    for (const auto [field, value] : seen.fields) fields[lower_case(field)].push_back(value);
    return json_text_of(fields);
  }
  if (name == "http_code" || name == "response_code") return seen.status == 0 ? "000" : std::to_string(seen.status);
  const auto found = all.find(name);
  if (found == all.end()) xf::log(xf::log_level::warning, "-w has no variable " + name);
  if (found == all.end() || found->is_null()) return "";
  if (found->is_number_float()) return std::to_string(found->get<double>());
  return found->is_string() ? found->get<std::string>() : found->dump();
}

// Removes one character of the format, or one escape, and gives what it stands for.
std::string take_literal(std::string_view& format) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> escapes = {
      {{"%%", "%"}, {"\\n", "\n"}, {"\\r", "\r"}, {"\\t", "\t"}}};
  std::string taken(format.substr(0, format.starts_with('\\') ? 2 : 1));
  for (const auto& [written, meant] : escapes) {
    if (!format.starts_with(written)) continue;
    format.remove_prefix(written.size());
    return std::string(meant);
  }
  format.remove_prefix(taken.size());
  return taken;
}

}  // namespace

void write_out(std::string_view format, const flags& given, std::size_t index, const record& seen, const ending& end) {
  const json all = variables_of(given, index, seen, end);
  int descriptor = STDOUT_FILENO;
  std::string text;
  const auto flush = [&] { output(descriptor).write(std::exchange(text, {})); };
  while (!format.empty()) {
    const bool is_field = format.starts_with("%header{");
    if ((!is_field && !format.starts_with("%{")) || format.find('}') == std::string_view::npos) {
      text += take_literal(format);
      continue;
    }
    cut(format, '{');
    const std::string name = cut(format, '}');
    if (!is_field && (name == "stdout" || name == "stderr")) {
      flush();
      descriptor = name == "stdout" ? STDOUT_FILENO : STDERR_FILENO;
    } else if (!is_field && name == "onerror") {
      if (end.code == exit_code::success) break;
    } else {
      // The format is the user's own and may hold colours, so only the values are made harmless.
      const std::string value =
          is_field ? std::string(seen.fields.get(name).value_or("")) : variable_named(name, all, seen);
      text += ::isatty(descriptor) != 0 ? printable(value) : value;
    }
  }
  flush();
}

}  // namespace xfetch
