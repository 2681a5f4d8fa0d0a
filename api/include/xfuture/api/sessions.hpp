#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/api/json.hpp>
#include <xfuture/api/parameters.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/http/set_cookie.hpp>

namespace xf::api {

struct session_options {
  /// From one to eight secrets, each of at least 32 random bytes. The first seals cookies, and any opens them.
  std::vector<std::string> keys = {};
  std::chrono::seconds lifetime = std::chrono::hours(24 * 7);  ///< from the last `set`
  bool required = false;                                       ///< whether a request without a session gets a 401
  /// Other origins whose pages may change state, such as "https://app.example".
  /// One whose scripts read the answers also needs `http::cors`, with `credentials`.
  std::vector<std::string> trusted_origins = {};
  /// By default "__Host-session", which no subdomain can set, or "session" with a `domain` or without `secure`.
  /// It is always `HttpOnly`, and for every path.
  std::string cookie = {};
  std::string domain = {};  ///< if empty, only the host that set it
  bool secure = true;       ///< whether only HTTPS carries it
  http::same_site same_site = http::same_site::lax;
};

namespace detail {

/// What one request is to do with the cookie.
class session_change;
void seal_session(session_change& change, std::string_view content);
void clear_session(session_change& change);
[[noreturn]] void refuse_without_session();
[[noreturn]] void refuse_without_middleware();

/// Leaves a session with the request, and says whether it has a value.
using session_opener = bool (*)(http::request& incoming, std::shared_ptr<session_change> change,
                                const std::optional<std::string>& content);
secured make_sessions(const session_options& options, session_opener open);

}  // namespace detail

template <class T>
secured sessions(const session_options& options);

/// A request's session, which may be empty. A typed route takes it as a parameter, and any other finds it with
/// `req.get<api::session<T>>()`. Copies share it, and are for one thread at a time.
template <class T>
class session {
 public:
  // Never moved from, so that no handle is ever empty.
  session(const session&) noexcept = default;
  session& operator=(const session&) noexcept = default;
  ~session() = default;

  explicit operator bool() const noexcept { return value_->has_value(); }
  /// Valid until `set` or `clear`. Throws an `http::error` of 401 if the session is empty.
  const T& operator*() const {
    if (!*value_) detail::refuse_without_session();
    return **value_;
  }
  const T* operator->() const { return std::addressof(**this); }

  /// Gives the client a new cookie with a whole lifetime, unless `http::is_failure` holds for the answer, so a login
  /// that fails halfway does not count. A cookie holds about 3,000 bytes of JSON.
  /// Throws a `range` error if the cookie would pass 4 KiB, and a `state` error once the request has been answered.
  void set(T value) const {
    detail::seal_session(*change_, to_json(value));
    value_->emplace(std::move(value));
  }
  /// Has the client forget its cookie, whatever the answer. Throws a `state` error once the request has been answered.
  void clear() const {
    detail::clear_session(*change_);
    value_->reset();
  }

 private:
  friend secured sessions<T>(const session_options& options);

  explicit session(std::shared_ptr<detail::session_change> change) : change_(std::move(change)) {}

  static bool open(http::request& incoming, std::shared_ptr<detail::session_change> change,
                   const std::optional<std::string>& content) {
    std::optional<T>& value = *incoming.set(session(std::move(change))).value_;
    if (!content) return false;
    try {
      value.emplace(from_json<T>(*content));
    } catch (const invalid&) {
      return false;  // an earlier release of the program wrote another type
    }
    incoming.set(T(*value));
    return true;
  }

  std::shared_ptr<detail::session_change> change_;
  std::shared_ptr<std::optional<T>> value_ = std::make_shared<std::optional<T>>();
};

template <class T>
struct extractor<session<T>> {
  static session<T> extract(http::request& incoming) {
    const session<T>* const found = incoming.find<session<T>>();
    if (found == nullptr) detail::refuse_without_middleware();
    return *found;
  }
};

/// A session that is not empty, as the parameter of a route that needs a login. A request without one gets a 401 before
/// any other parameter is read, and the OpenAPI document says so.
template <class T>
class logged_in : public session<T> {
 public:
  /// Throws an `http::error` of 401 if `own` is empty.
  explicit logged_in(const session<T>& own) : session<T>(own) {
    if (!own) detail::refuse_without_session();
  }
};

template <class T>
struct extractor<logged_in<T>> {
  static logged_in<T> extract(http::request& incoming) {
    return logged_in<T>(extractor<session<T>>::extract(incoming));
  }
};

namespace detail {
template <class T>
inline constexpr bool needs_a_session<logged_in<T>> = true;
}

/// Middleware that keeps a `T` for each client in an encrypted cookie. It leaves an `api::session<T>` with each
/// request, and the value that came, if one did, for `api::local<T>`. A cookie that has expired, has been altered or
/// does not fit `T` counts as none. A request from another site's page that may change state gets a 403, with or
/// without a cookie. Throws an `argument` error that names a bad option.
///
/// To add a field to `T` without logging everyone out, make it optional. Answers get `Vary: Cookie`, and one that
/// changes the cookie gets `Cache-Control: no-store`, so serve public files from outside this middleware.
template <class T>
secured sessions(const session_options& options) {
  return detail::make_sessions(options, &session<T>::open);
}

}  // namespace xf::api
