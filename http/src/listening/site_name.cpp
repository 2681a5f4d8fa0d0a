#include "http/src/listening/site_name.hpp"

#include <mutex>
#include <set>

namespace xf::http::detail {

void site_name::set(std::string_view name) {
  struct all_names {
    std::mutex mutex;
    std::set<std::string> texts;
  };
  static all_names& all = *new all_names;  // loops may still serve while the process exits
  const std::lock_guard guard(all.mutex);
  text_.store(&*all.texts.emplace(name).first, std::memory_order_release);
}

}  // namespace xf::http::detail
