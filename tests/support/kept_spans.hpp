#pragma once

#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <xfuture/core/span.hpp>

namespace xf::test {

/// Keeps every span that ends.
class kept_spans final : public span_sink {
 public:
  std::vector<span_record> all() const {
    const std::lock_guard guard(mutex_);
    return ended_;
  }

 private:
  void take(span_record ended) noexcept override {
    const std::lock_guard guard(mutex_);
    ended_.push_back(std::move(ended));
  }

  mutable std::mutex mutex_;
  std::vector<span_record> ended_;
};

template <class T>
std::optional<T> attribute(const span_record& record, std::string_view name) {
  for (const auto& [key, value] : record.attributes) {
    if (key == name) return std::get<T>(value);
  }
  return std::nullopt;
}

}  // namespace xf::test
