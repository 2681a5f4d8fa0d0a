#include <xfuture/http/redirect.hpp>

#include "http/src/handlers/middleware/placeholders.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/handlers/router/host_name.hpp"
#include "http/src/message/escape.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

using detail::placeholder;

/// A location with placeholders, each of which is encoded for the part of the URL that it stands in.
class location_template {
 public:
  location_template(std::string_view text, int status) : status_(status) {
    redirect(text, status);  // refuses what no request could mend
    const std::vector<detail::template_part> parts = detail::parse_template(text, "redirect");
    std::string outline;  // the text so far, with a sample for each placeholder
    for (const detail::template_part& part : parts) {
      outline += part.text;
      if (part.then != placeholder::none) check_place(outline, part.then);
      const bool is_in_query = outline.find_first_of("?#") != std::string::npos;
      const bool is_whole_query = part.then == placeholder::query && (outline.ends_with('?') || outline.ends_with('&'));
      const bool is_value = is_in_query ? !is_whole_query : part.then == placeholder::query;
      parts_.push_back({part, is_value});
      outline += sample_of(part.then);
    }
    is_local_ = !text.starts_with("//");
  }

  response answer(const request& incoming) const {
    xf::detail::byte_buffer location;
    for (const auto& [part, is_value] : parts_) {
      append_encoded(location, part.text, false);
      if (part.then == placeholder::host) {
        const detail::host_name host(incoming.host());
        if (host.is_ambiguous() || host.text().empty()) return detail::ambiguous_host();
      }
      xf::detail::byte_buffer filled;
      detail::append_placeholder(filled, part.then, incoming);
      append_encoded(location, filled.view(), is_value);
    }
    // A client's path may start with two slashes, which a browser would read as another site.
    while (is_local_ && location.view().starts_with("//")) location.consume(1);
    if (ends_in_query() && incoming.target().find('?') == std::string_view::npos)
      location.truncate(location.size() - 1);
    return response(status_).with_header("Location", location.view());
  }

 private:
  struct encoded_part {
    detail::template_part part;
    bool is_value;  // what fills it is one value of a query, or one segment
  };

  static std::string_view sample_of(placeholder which) noexcept {
    if (which == placeholder::target) return "/x?x";
    return which == placeholder::path ? "/x" : "x";
  }

  // What a client chooses may only come once the site is settled.
  static void check_place(std::string_view before, placeholder next) {
    const auto require = [](bool condition, std::string_view fault) {
      detail::require_option(condition, "redirect", fault);
    };
    const bool starts_path = next == placeholder::path || next == placeholder::target;
    if (before.starts_with('/') && !before.starts_with("//")) return;
    if (before.empty() && (starts_path || next == placeholder::scheme)) return;
    const std::size_t slashes = before.find("//");
    require(slashes != std::string_view::npos && before.find_first_of("/?#") == slashes &&
                (slashes == 0 || before[slashes - 1] == ':'),
            "with placeholders, the location must start with a slash, {path}, {target}, or a scheme and ://");
    const std::string_view after = before.substr(slashes + 2);
    const std::size_t end_of_site = after.find_first_of("/?#");
    if (end_of_site == std::string_view::npos && next == placeholder::host) return;
    require(end_of_site != 0 && !after.empty(), "the location has no host");
    require(end_of_site != std::string_view::npos || starts_path,
            "only {host} may be a part of the site's name: put a slash before the placeholder");
  }

  // A browser reads a backslash as a slash.
  static void append_encoded(xf::detail::byte_buffer& out, std::string_view text, bool is_value) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    for (const char letter : text) {
      const auto code = static_cast<unsigned char>(letter);
      const bool stays = is_value ? detail::is_letter(letter) || detail::is_digit(letter) ||
                                        std::string_view("-._~/").find(letter) != std::string_view::npos
                                  : code > ' ' && code < 0x7f && letter != '\\';
      const std::array escape = {'%', digits[code / 16], digits[code % 16]};
      out.append(stays ? std::string_view(&letter, 1) : std::string_view(escape.data(), escape.size()));
    }
  }

  // In "?{query}" or "&{query}", whose sign goes if there is none.
  bool ends_in_query() const noexcept {
    if (parts_.size() < 2 || !parts_.back().part.text.empty()) return false;
    const encoded_part& last = parts_[parts_.size() - 2];
    return last.part.then == placeholder::query && !last.is_value && !last.part.text.empty();
  }

  std::vector<encoded_part> parts_;
  int status_;
  bool is_local_ = false;
};

// Strictly, since whatever matches is served without TLS.
bool is_acme_challenge(const request& incoming) {
  constexpr std::string_view folder = "/.well-known/acme-challenge/";
  const std::string_view target = incoming.target();
  const auto is_of_token = [](char c) { return detail::is_letter(c) || detail::is_digit(c) || c == '-' || c == '_'; };
  return incoming.method() == "GET" && target.size() > folder.size() && target.starts_with(folder) &&
         std::ranges::all_of(target.substr(folder.size()), is_of_token);
}

class https_filter final : public detail::filter {
 public:
  explicit https_filter(redirect_to_https_options options)
      : location_("https://{host}" + (options.port == 443 ? "" : ':' + std::to_string(options.port)) + "{target}", 308),
        listeners_(std::move(options.listeners)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    const bool applies =
        listeners_.empty() || std::find(listeners_.begin(), listeners_.end(), incoming.listener()) != listeners_.end();
    if (!applies || detail::is_secure(incoming) || is_acme_challenge(incoming)) return std::nullopt;
    return location_.answer(incoming);
  }

 private:
  location_template location_;
  std::vector<std::string> listeners_;
};

}  // namespace

handler redirect_to(std::string_view location, int status) {
  return [made = location_template(location, status)](const request& incoming) { return made.answer(incoming); };
}

middleware redirect_to_https(redirect_to_https_options options) {
  detail::require_option(options.port != 0, "redirect_to_https", "the port is zero");
  return detail::make_filter<https_filter>(std::move(options));
}

}  // namespace xf::http
