#include <xfuture/http/cookie_jar.hpp>

#include <algorithm>

#include "http/src/content/cookie_file.hpp"
#include "http/src/content/cookie_store.hpp"

namespace xf::http {
namespace detail {
namespace {

constexpr std::size_t most_cookies_of_a_site = 180;
constexpr std::size_t most_sites = 1000;

void drop_expired(std::vector<stored_cookie>& cookies) {
  std::erase_if(cookies, [now = clock::now()](const stored_cookie& each) { return each.expiry <= now; });
}

}  // namespace

bool cookie_store::store(const url& source, bool secure, std::string_view set_cookie) {
  std::optional<stored_cookie> parsed = stored_cookie::parse(set_cookie, source);
  if (!parsed || (parsed->secure && !secure)) return false;
  const std::lock_guard guard(mutex_);
  const std::size_t most = std::max(most_sites, sites_.size());  // a file may have brought more
  const auto place = sites_.try_emplace(site_of(source)).first;
  place->second.last_use = ++uses_;
  const bool accepted = insert(place->second.cookies, std::move(*parsed), secure);
  if (place->second.cookies.empty()) sites_.erase(place);
  if (sites_.size() > most) {
    sites_.erase(std::ranges::min_element(sites_, {}, [](const auto& each) { return each.second.last_use; }));
  }
  return accepted;
}

// A shelf is in the order of age, which a cookie that replaces another inherits.
bool cookie_store::insert(shelf& cookies, stored_cookie added, bool from_secure) {
  drop_expired(cookies);
  const auto is_protected = [&](const stored_cookie& each) { return each.secure && added.shadows(each); };
  if (!from_secure && std::ranges::any_of(cookies, is_protected)) return false;
  const auto same = std::ranges::find_if(cookies, [&](const stored_cookie& each) {
    return each.name == added.name && each.domain == added.domain && each.path == added.path;
  });
  if (same != cookies.end()) {
    *same = std::move(added);
  } else {
    cookies.push_back(std::move(added));
  }
  drop_expired(cookies);
  // A secure cookie goes last, so that plain HTTP cannot push it out and then replace it.
  if (cookies.size() > most_cookies_of_a_site)
    cookies.erase(std::ranges::min_element(cookies, {}, &stored_cookie::secure));
  return true;
}

std::string cookie_store::header_for(const url& where, bool secure) {
  const std::string name = site_of(where);
  const std::lock_guard guard(mutex_);
  const auto place = sites_.find(name);
  if (place == sites_.end()) return {};
  place->second.last_use = ++uses_;
  drop_expired(place->second.cookies);
  std::vector<const stored_cookie*> chosen;
  for (const stored_cookie& each : place->second.cookies) {
    if (each.belongs_to(where) && (secure || !each.secure)) chosen.push_back(&each);
  }
  std::ranges::sort(chosen, [](const stored_cookie* left, const stored_cookie* right) {
    return left->path.size() != right->path.size() ? left->path.size() > right->path.size() : left < right;
  });
  std::string line;
  for (const stored_cookie* each : chosen) line.append(line.empty() ? "" : "; ").append(each->name + '=' + each->value);
  return line;
}

std::string cookie_store::to_text() {
  std::string text(cookie_file_title);
  const std::lock_guard guard(mutex_);
  for (auto& [name, kept] : sites_) {
    drop_expired(kept.cookies);
    for (const stored_cookie& each : kept.cookies) text += cookie_file_line(each);
  }
  return text;
}

void cookie_store::load(std::string_view text) {
  std::vector<filed_cookie> found = read_cookie_file(text);
  const std::lock_guard guard(mutex_);
  for (filed_cookie& each : found) {
    const auto place = sites_.try_emplace(each.site).first;
    place->second.last_use = ++uses_;
    insert(place->second.cookies, std::move(each.cookie), true);
    if (place->second.cookies.empty()) sites_.erase(place);
  }
}

}  // namespace detail

cookie_jar::cookie_jar() : core_(std::make_shared<detail::cookie_store>()) {}

bool cookie_jar::store(std::string_view url, std::string_view set_cookie) const {
  const detail::url source = detail::url::parse(url);
  return core_->store(source, detail::is_secure_for_cookies(source, false), set_cookie);
}

std::string cookie_jar::header_for(std::string_view url) const {
  const detail::url where = detail::url::parse(url);
  return core_->header_for(where, detail::is_secure_for_cookies(where, false));
}

std::string cookie_jar::to_text() const { return core_->to_text(); }

void cookie_jar::load(std::string_view text) const { core_->load(text); }

}  // namespace xf::http
