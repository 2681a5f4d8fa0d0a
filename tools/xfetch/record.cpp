#include "record.hpp"

#include <cstdio>

#include "printable.hpp"
#include "text.hpp"
#include "urls.hpp"

namespace xfetch {
namespace {

namespace http = xf::http;

// A log of -v is often pasted where others read it.
std::string without_credentials(std::string line) {
  const std::string name = lower_case(line.substr(0, line.find(' ')));
  if (name != "authorization:" && name != "proxy-authorization:") return line;
  const std::size_t scheme_end = line.find(' ', name.size() + 1);
  return line.substr(0, scheme_end != std::string::npos ? scheme_end : name.size()) + " ***\r";
}

}  // namespace

std::string lines_for(const http::headers& fields) {
  std::string lines;
  for (const auto [name, value] : fields) lines.append(name).append(": ").append(value).append("\r\n");
  return lines;
}

http::request_options record::watching(const std::shared_ptr<record>& kept) {
  return {.on_head = [kept](std::string_view line, const http::headers& head) { kept->on_head(line, head); },
          .on_upload = [kept](const http::transfer_progress& now) { kept->uploaded = now.done; },
          .on_download = [kept](const http::transfer_progress& now) { kept->downloaded = now.done; },
          .on_phase = [kept](const http::phase_report& now) { kept->on_phase(now); }};
}

std::string record::location() const {
  const std::optional<std::string_view> link = fields.get("location");
  if (status / 100 != 3 || !link) return "";
  try {
    return http::resolve_url(url, *link);
  } catch (const xf::exception&) {
    return std::string(*link);
  }
}

void record::on_phase(const http::phase_report& now) {
  using enum http::request_phase;
  const http::request_phase before = std::exchange(phase_, now.phase);
  if (before == connecting && now.phase > connecting) connected += now.elapsed - redirected;
  if (before == securing && now.phase == sending) secured += now.elapsed - redirected;
  if (now.phase == queued) {
    if (before == redirecting) {
      ++redirects;
      redirected = now.elapsed;
      tell("* ", "Following the redirect to " + std::string(now.url));
    }
    // Only a redirect that drops the body changes the method.
    if (now.method != method) body_size = 0;
    method = now.method;
    url = now.url;
    referer = now.headers.get("referer").value_or("");
    looked_up_before_ = looked_up;
    is_new_connection_ = false;
  } else if (now.phase == connecting) {
    looked_up = looked_up_before_ + now.elapsed - redirected;
    is_new_connection_ = true;
  } else if (now.phase == sending) {
    on_sending(now);
  }
}

void record::on_sending(const http::phase_report& now) {
  began_sending = now.elapsed;
  connection = *now.connection;
  if (is_new_connection_) ++connects;
  const std::string head = head_of(now);
  request_bytes += head.size();
  if (!given_.verbose) return;
  tell("* ", (is_new_connection_ ? "Connected to " : "Reusing the connection to ") + connection.peer.text());
  if (is_new_connection_ && connection.tls) {
    tell("* ", std::string(connection.tls->version()) + " with " + std::string(connection.tls->cipher()));
    tell("* ", "Certificate: " + connection.tls->peer_subject() + (given_.insecure ? ", not verified" : ", verified"));
  }
  tell("> ", head);
}

// In the form of HTTP/1.1, whichever version carries it.
std::string record::head_of(const http::phase_report& now) const {
  const std::string_view target = target_of(now.url);
  std::string_view host = now.url.substr(0, now.url.size() - target.size());
  host = now.headers.get("host").value_or(host.substr(host.find("://") + 3));
  std::string head = method + ' ' + std::string(target) + (connection.http2 ? " HTTP/2" : " HTTP/1.1");
  head.append("\r\nHost: ").append(host).append("\r\n");
  http::headers own = now.headers;
  const bool announces_length = own.erase("content-length") || method == "POST" || method == "PUT" || method == "PATCH";
  for (const char* name : {"host", "transfer-encoding"}) own.erase(name);
  if (!own.contains("upgrade") && own.get("connection") != "close") own.erase("connection");
  if (body_size && (*body_size != 0 || announces_length)) own.add("Content-Length", std::to_string(*body_size));
  if (!body_size && !connection.http2) own.add("Transfer-Encoding", "chunked");
  return head + lines_for(own) + "\r\n";
}

void record::on_head(std::string_view status_line, const http::headers& head) {
  if (first_head < began_sending) first_head = xf::clock::now() - start;
  const std::string text = std::string(status_line) + "\r\n" + lines_for(head) + "\r\n";
  heads += text;
  tell("< ", text);
  version = cut(status_line, ' ');
  status = static_cast<int>(whole_number(cut(status_line, ' ')).value_or(0));
  fields = head;
  if (const std::optional<std::string_view> named = head.get("content-disposition")) disposition = *named;

  const std::string next = given_.follow ? location() : "";
  refused_scheme =
      next.starts_with("http") && (!is_allowed(given_.allowed, next) || !is_allowed(given_.allowed_in_redirects, next));
  if (refused_scheme) {
    throw xf::exception(
        xf::error_kind::permission, "",
        "it redirects to " + next.substr(0, next.find(':')) + ", which --proto or --proto-redir forbids");
  }
}

void record::tell(std::string_view mark, std::string_view lines) const {
  if (!given_.verbose) return;
  std::string shown;
  while (!lines.empty()) shown.append(mark).append(without_credentials(cut(lines, '\n'))).append("\n");
  static_cast<void>(std::fputs(printable(shown).c_str(), stderr));
}

}  // namespace xfetch
