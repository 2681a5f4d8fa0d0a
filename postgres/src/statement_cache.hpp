#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace xf::postgres::detail {

/// The statements that one connection has prepared. The least recently used one goes first.
class statement_cache {
 public:
  struct entry {
    std::string sql;
    std::string name;
    bool gives_rows = false;
    bool may_cut_values = false;  ///< silently, to the types that its parameters had when it was prepared
  };

  explicit statement_cache(std::size_t capacity);

  /// Null if there is none. Valid until the next `add` or `drop`.
  entry* find(std::string_view sql);
  /// False while too many that were dropped are still on the server, and always with no capacity.
  bool has_room() const noexcept { return dropped_.size() < capacity_; }
  std::string next_name() { return prefix_ + std::to_string(++named_); }
  entry& add(std::string_view sql, std::string name);
  void drop(const entry& unwanted);

  bool has_dropped() const noexcept { return !dropped_.empty(); }
  /// The name of one that the server is yet to forget.
  std::string take_dropped();

 private:
  const std::size_t capacity_;
  const std::string prefix_;
  std::list<entry> by_use_;
  std::unordered_map<std::string_view, std::list<entry>::iterator> by_sql_;
  std::vector<std::string> dropped_;
  std::uint64_t named_ = 0;
};

}  // namespace xf::postgres::detail
