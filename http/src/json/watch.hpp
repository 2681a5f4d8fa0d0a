#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "http/src/json/numbers.hpp"

namespace xf::http::detail {

/// While it lives, this thread's conversions refuse a number that they would change, and tell it what they read.
class json_watch {
 public:
  struct refusal {
    const nlohmann::json* place = nullptr;  // only to compare, since it may be that of a copy which has gone
    nlohmann::json value;                   // null for an object or an array
    std::string complaint;
  };

  explicit json_watch(const rounded_numbers& numbers) noexcept;
  json_watch(const json_watch&) = delete;
  json_watch& operator=(const json_watch&) = delete;
  ~json_watch();

  void note_read(const nlohmann::json& value);
  /// Later conversions are still checked, but not noted.
  void stop_noting() noexcept;
  /// After `stop_noting`.
  bool has_read(const nlohmann::json& value) const noexcept;

  const rounded_numbers& rounded;
  std::optional<refusal> last_refusal;

 private:
  json_watch* const outer_;
  std::vector<std::pair<const nlohmann::json*, const nlohmann::json*>> runs_;  // so that an array takes only one
  bool is_noting_ = true;
};

}  // namespace xf::http::detail
