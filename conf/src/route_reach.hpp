#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "conf/src/reading.hpp"
#include "conf/src/setting.hpp"

namespace xf::conf::detail {

/// Which requests a route is for.
struct route_reach {
  /// No other route has the same. It is the path, after the first host and the first listener if it names any.
  std::string scope() const;

  setting route;
  std::string path;
  std::vector<std::string> hosts = {};  ///< as `http::canonical_host` gives them
  std::vector<std::string> listeners = {};
};

/// The routes of one file, side by side. It borrows the file's tree and the reading, which has its listeners.
class route_survey {
 public:
  route_survey(const reading& context, bool trusts_proxies);

  /// Reads a route's hosts and listeners, and refuses it if an earlier one is for the same requests.
  route_reach add(const setting& route, const std::string& path);
  /// Once all are added.
  void refuse_unreachable() const;
  /// Logs what is valid, but probably not meant.
  void warn() const;

 private:
  /// A host, a path and a listener. An empty host or listener stands for any.
  using key = std::tuple<std::string, std::string, std::string>;

  std::vector<std::string> read_listener_names(const setting& list) const;
  std::vector<std::string> serving_listeners_of(const route_reach& reach) const;
  const route_reach* taker_of(const std::string& host, const std::string& path, const std::string& listener) const;
  void warn_of_hiding(const route_reach& guarded) const;
  bool redirects_to_itself(const route_reach& reach) const;

  const reading& context_;
  std::set<std::string> serving_;  // the listeners that do not only redirect
  std::vector<route_reach> routes_;
  std::map<key, std::size_t> by_key_;
  std::set<std::string> hosts_;
};

/// An empty list of hosts or listeners becomes the one empty name, which stands for any.
std::vector<std::string> or_any(const std::vector<std::string>& names);

/// Whether it only answers with a status of 400 or more.
bool is_refusal(const setting& route);

/// The hosts without a star of the routes that `listener` serves, each once and in the file's order.
std::vector<std::string> exact_hosts_of(const setting& listener, const std::optional<setting>& routes);

}  // namespace xf::conf::detail
