#include <set>

#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

std::string comma_separated(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) {
    detail::require_option(detail::is_token(item), "cors", '"' + item + "\" is not the name of one method or field");
    list.append(list.empty() ? "" : ", ").append(item);
  }
  return list;
}

// The form that a browser sends: in lower case, with no default port and no final slash.
std::string as_browsers_send(std::string origin) {
  std::ranges::transform(origin, origin.begin(), detail::to_lower);
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme_end = origin.find("://");
  detail::require_option(scheme_end != std::string::npos && scheme_end + 3 < origin.size() &&
                             origin.find_first_of("/?#*@ ", scheme_end + 3) == std::string::npos,
                         "cors", '"' + origin + R"(" is not an origin such as "https://app.example")");
  if (origin.starts_with("https:") ? origin.ends_with(":443")
                                   : origin.starts_with("http:") && origin.ends_with(":80")) {
    origin.erase(origin.rfind(':'));
  }
  return origin;
}

class cors_filter final : public detail::filter {
 public:
  explicit cors_filter(const cors_options& options)
      : any_origin_(options.origins == std::vector<std::string>{"*"}), any_headers_(options.headers.empty()) {
    detail::require_option(!options.origins.empty(), "cors", "there are no origins");
    detail::require_option(!any_origin_ || !options.credentials, "cors",
                           R"(credentials with "*" would let any page act as its visitor: list the origins)");
    detail::require_option(options.max_age >= clock::duration::zero(), "cors", "max_age is negative");
    if (!any_origin_) {
      for (const std::string& origin : options.origins) origins_.insert(as_browsers_send(origin));
    }
    if (options.credentials) for_all_.add("Access-Control-Allow-Credentials", "true");
    if (!options.expose_headers.empty()) {
      for_all_.add("Access-Control-Expose-Headers", comma_separated(options.expose_headers));
    }
    for_preflight_.add("Access-Control-Allow-Methods", comma_separated(options.methods));
    for_preflight_.add("Access-Control-Max-Age", std::to_string(options.max_age / std::chrono::seconds(1)));
    if (!any_headers_) for_preflight_.add("Access-Control-Allow-Headers", comma_separated(options.headers));
  }

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    const std::string_view origin = incoming.header("origin").value_or("");
    steps.add([this, kept = bytes(origin)](response& answer) { mark(answer.headers(), kept.view()); });
    if (incoming.method() != "OPTIONS" || origin.empty() || !incoming.header("access-control-request-method")) {
      return std::nullopt;
    }
    return answer_preflight(incoming, origin);
  }

 private:
  bool allows(std::string_view origin) const { return any_origin_ || origins_.contains(origin); }

  response answer_preflight(const request& incoming, std::string_view origin) const {
    if (!allows(origin)) return error(403, "this origin is not allowed");
    response answer(204, for_preflight_, {});
    if (any_headers_) {
      detail::vary_by(answer.headers(), "Access-Control-Request-Headers");
      for (const std::string_view asked : incoming.headers().get_all("access-control-request-headers")) {
        answer.headers().add("Access-Control-Allow-Headers", asked);
      }
    }
    return answer;
  }

  // Also where no origin was sent, since a cache may give this response to a page that sends one.
  void mark(headers& fields, std::string_view origin) const {
    if (!any_origin_) detail::vary_by(fields, "Origin");
    if (!allows(origin)) return;
    fields.set("Access-Control-Allow-Origin", any_origin_ ? "*" : origin);
    for (const auto [name, value] : for_all_) fields.set(name, value);
  }

  bool any_origin_;
  bool any_headers_;
  std::set<std::string, std::less<>> origins_;
  headers for_all_;
  headers for_preflight_;
};

}  // namespace

middleware cors(const cors_options& options) { return detail::make_filter<cors_filter>(options); }

}  // namespace xf::http
