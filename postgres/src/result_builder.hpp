#pragma once

#include <optional>
#include <string_view>

#include <xfuture/postgres/result_set.hpp>

namespace xf::postgres::detail {

/// Fills a `result_set`: first its columns, and then each row's values.
struct result_builder {
  void add_column(std::string_view name, std::uint32_t type = 0) {
    built.columns_.push_back({std::string(name), type});
  }
  void add_value(std::optional<std::string_view> text) {
    if (text) built.text_ += *text;
    built.ends_.push_back(built.text_.size() * 2 + (text ? 0 : 1));
  }
  void end_row() noexcept { ++built.rows_; }
  void set_count(std::uint64_t count) noexcept { built.count_ = count; }

  /// Makes room for a small result at once.
  void reserve(std::size_t columns);
  /// Gives the rows so far, and keeps the columns.
  result_set take_rows();

  bool has_columns() const noexcept { return !built.columns_.empty(); }
  std::size_t memory() const noexcept { return built.text_.size() + built.ends_.size() * sizeof(std::size_t); }
  static std::size_t rows_of(const result_set& rows) noexcept { return rows.rows_; }

  result_set built;
};

}  // namespace xf::postgres::detail
