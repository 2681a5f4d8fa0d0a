#include <xfuture/api/sessions.hpp>

#include <mutex>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/parsing.hpp>
#include <xfuture/http/router.hpp>

#include "api/src/auth/cross_site.hpp"
#include "api/src/auth/crypto.hpp"
#include "api/src/auth/parts.hpp"
#include "api/src/auth/session_cipher.hpp"

namespace xf::api::detail {

/// The cookie of one middleware: its name, its attributes and its keys.
class session_cookie {
 public:
  explicit session_cookie(session_options options) : options_(std::move(options)) {
    require_argument(!options_.keys.empty() && options_.keys.size() <= most_keys, "sessions",
                     "there must be from 1 to 8 keys: make one with `openssl rand -hex 32`");
    for (const std::string& key : options_.keys) {
      require_argument(key.size() >= shortest_secret, "sessions",
                       "a key has fewer than 32 bytes: make one with `openssl rand -hex 32`");
    }
    check_lifetime(options_.lifetime, "sessions");
    if (options_.cookie.empty()) {
      options_.cookie = options_.secure && options_.domain.empty() ? "__Host-session" : "session";
    }
    http::response trial;
    write(trial, "");  // refuses a name or attributes that a browser would drop
  }

  const std::string& name() const noexcept { return options_.cookie; }

  /// A lifetime that has been shortened holds for the cookies that are out too.
  std::optional<std::string> content_in(const http::request& incoming) const {
    const std::optional<std::string_view> value = incoming.cookie(name());
    if (!value || name().size() + value->size() > largest_cookie) return std::nullopt;
    std::optional<sealed_session> opened = open_cookie(*value, name(), options_.keys);
    const std::int64_t now = unix_seconds();
    if (!opened || now >= opened->expires || now - options_.lifetime.count() >= opened->issued) return std::nullopt;
    return std::move(opened->content);
  }

  std::string seal(std::string_view content) const {
    const std::int64_t now = unix_seconds();
    std::string value =
        seal_cookie({now, now + options_.lifetime.count(), std::string(content)}, name(), options_.keys.front());
    if (const std::size_t size = name().size() + value.size(); size > largest_cookie) {
      throw exception(error_kind::range, "set a session",
                      "its cookie would have " + std::to_string(size) + " bytes, and browsers keep at most 4096");
    }
    return value;
  }

  /// An empty value has the client forget the cookie.
  void write(http::response& answer, std::string_view value) const {
    http::set_cookie(answer, name(), value,
                     {.domain = options_.domain,
                      .max_age = value.empty() ? std::chrono::seconds(0) : options_.lifetime,
                      .secure = options_.secure,
                      .same_site = options_.same_site});
    answer.headers().set("Cache-Control", "no-store");
  }

 private:
  static constexpr std::size_t most_keys = 8;
  static constexpr std::size_t largest_cookie = 4096;

  session_options options_;
};

// A handler may have passed its session to work on another thread, hence the lock.
class session_change {
 public:
  explicit session_change(std::shared_ptr<const session_cookie> cookie) noexcept : cookie_(std::move(cookie)) {}

  void seal(std::string_view content) { change_to(cookie_->seal(content)); }
  void clear() { change_to(""); }

  /// A login that goes on to fail must not count, and a logout must.
  void apply(http::response& answer) {
    const std::lock_guard guard(mutex_);
    is_answered_ = true;
    if (!value_.empty() && !http::is_failure(answer)) {
      cookie_->write(answer, value_);
    } else if (was_cleared_) {
      cookie_->write(answer, "");
    }
  }

 private:
  void change_to(std::string value) {
    const std::lock_guard guard(mutex_);
    if (is_answered_) throw exception(error_kind::state, "change a session", "its request has been answered");
    was_cleared_ = was_cleared_ || value.empty();
    value_ = std::move(value);
  }

  std::shared_ptr<const session_cookie> cookie_;
  std::mutex mutex_;  // for all below
  std::string value_;
  bool was_cleared_ = false;
  bool is_answered_ = false;
};

namespace {

constexpr std::string_view no_session = "a session is required";

class session_guard {
 public:
  session_guard(const session_options& options, session_opener open)
      : cookie_(std::make_shared<const session_cookie>(options)),
        rule_(options.trusted_origins),
        open_(open),
        is_required_(options.required) {}

  const std::string& cookie_name() const noexcept { return cookie_->name(); }

  xfuture<http::response> operator()(http::request incoming, http::next rest) const {
    if (!rule_.allows(incoming)) co_return http::error(403, "a page of another site may not make this request");
    const auto change = std::make_shared<session_change>(cookie_);
    const bool has_session = open_for(incoming, change);
    http::response answer;
    if (has_session || !is_required_) {
      answer = co_await rest.answer(std::move(incoming));
    } else {
      answer = http::error(401, no_session);
    }
    change->apply(answer);
    // No cache may give one client's answer to another.
    const std::vector<std::string_view> varies = answer.headers().get_all("vary");
    if (std::ranges::count(varies, "Cookie") == 0) answer.headers().add("Vary", "Cookie");
    if (answer.status() == 401 && !answer.headers().contains("www-authenticate")) {
      answer.headers().add("WWW-Authenticate", "Cookie cookie-name=\"" + cookie_name() + '"');
    }
    co_return answer;
  }

 private:
  bool open_for(http::request& incoming, std::shared_ptr<session_change> change) const {
    const std::optional<std::string> content = cookie_->content_in(incoming);
    if (content) {
      http::memory_claim held(incoming);
      held.resize(2 * content->size());  // the session and the request each have the value
      held.leave_with_request();
    }
    return open_(incoming, std::move(change), content);
  }

  std::shared_ptr<const session_cookie> cookie_;
  cross_site_rule rule_;
  session_opener open_;
  bool is_required_;
};

}  // namespace

void seal_session(session_change& change, std::string_view content) { change.seal(content); }

void clear_session(session_change& change) { change.clear(); }

void refuse_without_session() { throw http::error(401, no_session); }

void refuse_without_middleware() {
  throw exception(error_kind::state, "api::session", "no api::sessions of that type comes before this route");
}

secured make_sessions(const session_options& options, session_opener open) {
  const session_guard guard(options, open);
  return {guard,
          {.name = "session",
           .kind = security_kind::cookie,
           .parameter = guard.cookie_name(),
           .optional = !options.required}};
}

}  // namespace xf::api::detail
