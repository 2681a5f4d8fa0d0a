#include "postgres/src/statement_cache.hpp"

#include <random>
#include <utility>

namespace xf::postgres::detail {
namespace {

// Behind a pooler, clients share the server's connections. If their names could clash, one would run another's SQL.
std::string unique_prefix() {
  std::random_device random;
  return "xf_" + std::to_string(random()) + '_' + std::to_string(random()) + '_';
}

}  // namespace

statement_cache::statement_cache(std::size_t capacity) : capacity_(capacity), prefix_(unique_prefix()) {}

statement_cache::entry* statement_cache::find(std::string_view sql) {
  const auto found = by_sql_.find(sql);
  if (found == by_sql_.end()) return nullptr;
  by_use_.splice(by_use_.begin(), by_use_, found->second);
  return &*found->second;
}

statement_cache::entry& statement_cache::add(std::string_view sql, std::string name) {
  if (by_use_.size() == capacity_) drop(by_use_.back());
  std::list<entry> added{{std::string(sql), std::move(name)}};
  by_sql_.emplace(added.front().sql, added.begin());
  by_use_.splice(by_use_.begin(), added);
  return by_use_.front();
}

void statement_cache::drop(const entry& unwanted) {
  dropped_.push_back(unwanted.name);
  const auto found = by_sql_.find(unwanted.sql);
  const auto place = found->second;
  by_sql_.erase(found);
  by_use_.erase(place);
}

std::string statement_cache::take_dropped() {
  std::string name = std::move(dropped_.back());
  dropped_.pop_back();
  return name;
}

}  // namespace xf::postgres::detail
