#pragma once

#include <optional>

#include "exit_code.hpp"
#include "flags.hpp"

namespace xfetch {

/// When --retry tries one URL again. Unlike `http::retry` it also covers the body, and gives each attempt a deadline of
/// its own. Each method gives the time to wait first, or nothing if the outcome stands.
class retries {
 public:
  explicit retries(const flags& given) : given_(given), left_(given.retries) {}

  std::optional<xf::clock::duration> after(const xf::http::response& answer);
  std::optional<xf::clock::duration> after(exit_code code, bool was_refused);

 private:
  std::optional<xf::clock::duration> take_one(xf::clock::duration asked);

  const flags& given_;
  const xf::clock::time_point start_ = xf::clock::now();
  xf::clock::duration back_off_ = std::chrono::seconds(1);
  int left_;
};

}  // namespace xfetch
