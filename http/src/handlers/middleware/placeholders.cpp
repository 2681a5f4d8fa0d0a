#include "http/src/handlers/middleware/placeholders.hpp"

#include <xfuture/http/trace.hpp>

#include "http/internal/access.hpp"
#include "http/src/handlers/router/host_name.hpp"
#include "http/src/message/escape.hpp"
#include "http/src/message/target.hpp"
#include "net/internal/address_text.hpp"
#include "parts.hpp"

namespace xf::http::detail {
namespace {

struct placeholder_name {
  placeholder which;
  std::string_view written;
  std::string_view in_nginx = {};
};

constexpr auto placeholder_names =
    std::to_array<placeholder_name>({{placeholder::scheme, "{scheme}", "$scheme"},
                                     {placeholder::host, "{host}", "$host"},
                                     {placeholder::target, "{target}", "$request_uri"},
                                     {placeholder::path, "{path}", "$uri"},
                                     {placeholder::query, "{query}", "$args"},
                                     {placeholder::rest, "{rest}"},
                                     {placeholder::client, "{client}", "$remote_addr"},
                                     {placeholder::request_id, "{request_id}", "$request_id"}});

// A line that was copied from nginx's file would otherwise go out as it is.
void refuse_nginx_variable(std::string_view text, std::string_view owner) {
  for (const placeholder_name& each : placeholder_names) {
    if (each.in_nginx.empty() || !text.starts_with(each.in_nginx)) continue;
    const bool is_longer_word = text.size() > each.in_nginx.size() && is_letter(text[each.in_nginx.size()]);
    require_option(is_longer_word, owner,
                   std::string("write ").append(each.written).append(" for ").append(each.in_nginx));
  }
}

const placeholder_name& placeholder_at(std::string_view text, std::string_view owner) {
  constexpr std::size_t longest_shown = 24;
  std::string known;
  for (const placeholder_name& each : placeholder_names) {
    if (text.starts_with(each.written)) return each;
    known.append(known.empty() ? "" : ", ").append(each.written);
  }
  const std::string shown(text.substr(0, std::min(text.find('}'), longest_shown) + 1));
  throw exception(error_kind::argument, owner,
                  shown + " is no placeholder: there are " + known + ", and {{ for a brace");
}

// The targets of CONNECT and of "OPTIONS *" have none.
std::string_view path_or_root(std::string_view raw_path) noexcept { return raw_path.starts_with('/') ? raw_path : "/"; }

}  // namespace

std::vector<template_part> parse_template(std::string_view text, std::string_view owner) {
  std::vector<template_part> parts(1);
  while (!text.empty()) {
    if (text.front() == '$') refuse_nginx_variable(text, owner);
    if (text.size() > 1 && text.front() == '{' && is_letter(text[1])) {
      const placeholder_name& found = placeholder_at(text, owner);
      parts.back().then = found.which;
      parts.emplace_back();
      text.remove_prefix(found.written.size());
    } else {
      parts.back().text += text.front();
      text.remove_prefix(text.starts_with("{{") ? 2 : 1);
    }
  }
  return parts;
}

void append_placeholder(xf::detail::byte_buffer& out, placeholder which, const request& incoming) {
  const request_data& data = access::data_of(incoming);
  switch (which) {
    case placeholder::none: return;
    case placeholder::scheme: return out.append(is_secure(incoming) ? "https" : "http");
    case placeholder::host: return out.append(host_name(incoming.host()).text());
    case placeholder::target:
      out.append(path_or_root(data.raw_path));
      return out.append(data.target.substr(std::min(data.target.find('?'), data.target.size())));
    case placeholder::path: return out.append(path_or_root(data.raw_path));
    case placeholder::query: return out.append(split_target(data.target).query);
    case placeholder::rest: return out.append(path_or_root(data.raw_path.substr(data.raw_mounted)).substr(1));
    case placeholder::client: {
      net::detail::ip_room room;
      const std::string_view ip = net::detail::ip_text(client_of(incoming), room);
      return out.append(ip.empty() ? "unknown" : ip);
    }
    case placeholder::request_id:
      if (const trace* const given = incoming.find<trace>()) out.append(given->request_id);
      return;
  }
}

}  // namespace xf::http::detail
