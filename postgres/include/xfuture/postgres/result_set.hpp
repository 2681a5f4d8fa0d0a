#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <xfuture/postgres/detail/values.hpp>

namespace xf::postgres {
namespace detail {
struct result_builder;
template <class T>
class row_reader;
}  // namespace detail

/// What one statement gave. A plain value that owns its rows.
///
/// A row is read as a struct, whose fields take the columns of their names; as a tuple or a pair, by position; or as
/// one value, from its only column. A missing column is a `not_found` error, and a NULL for what is not optional or a
/// value that does not fit is a `range` error. Each names the column. The statement has run by then, so use a
/// transaction if such an error should undo it. A struct ignores other columns, and `reflect::describe` renames a
/// field.
class result_set {
 public:
  /// How many rows the statement gave, inserted, changed or deleted.
  std::uint64_t count() const noexcept { return count_; }

  template <class T>
  std::vector<T> all() const {
    const detail::row_reader<T> reader(*this);
    std::vector<T> rows;
    rows.reserve(rows_);
    for (std::size_t row = 0; row < rows_; ++row) rows.push_back(reader.read(row));
    return rows;
  }

  /// The only row, or nothing. Throws a `range` error if there are several.
  template <class T>
  std::optional<T> find() const {
    const detail::row_reader<T> reader(*this);
    if (rows_ == 0) return std::nullopt;
    expect_one_row();
    return std::optional<T>(std::in_place, reader.read(0));
  }

  /// The only row. Throws a `not_found` error if there is none, and a `range` error if there are several.
  template <class T>
  T one() const {
    const detail::row_reader<T> reader(*this);
    expect_one_row();
    return reader.read(0);
  }

 private:
  friend struct detail::result_builder;
  template <class T>
  friend class detail::row_reader;

  struct column {
    std::string name;
    std::uint32_t type;
  };

  template <class T>
  T read(std::size_t row, std::size_t position) const {
    try {
      return detail::read_value<T>(cell_at(row, position));
    } catch (...) {
      blame_column(position);
    }
  }

  detail::cell cell_at(std::size_t row, std::size_t position) const noexcept;
  void find_columns(std::span<const std::string_view> names, std::span<std::size_t> positions) const;
  void expect_columns(std::size_t wanted) const;
  void expect_one_row() const;
  [[noreturn]] void blame_column(std::size_t position) const;

  std::vector<column> columns_;
  std::string text_;               // every value, one after the other
  std::vector<std::size_t> ends_;  // for each value: twice where it ends, plus one if it is NULL
  std::size_t rows_ = 0;
  std::uint64_t count_ = 0;
};

namespace detail {

template <class T>
concept struct_row =
    !has_reader<T> && !wrapper<T> && !std::same_as<T, uuid> && !std::same_as<T, numeric> && reflect::aggregate<T>;

/// Reads the rows of a result, which it borrows, as `T`.
template <class T>
class row_reader {
  static constexpr bool by_position = is_a<T, std::tuple> || is_a<T, std::pair>;
  static constexpr std::size_t width = [] {
    if constexpr (by_position) {
      return std::tuple_size_v<T>;
    } else if constexpr (struct_row<T>) {
      return reflect::field_count<T>;
    } else {
      return std::size_t{1};
    }
  }();

 public:
  explicit row_reader(const result_set& rows) : rows_(rows) {
    if constexpr (struct_row<T>) {
      rows.find_columns(reflect::field_names<T>, positions_);
    } else {
      rows.expect_columns(width);
    }
  }

  T read(std::size_t row) const { return read(row, std::make_index_sequence<width>()); }

 private:
  template <std::size_t... Index>
  T read(std::size_t row, std::index_sequence<Index...> /*each*/) const {
    if constexpr (by_position) {
      return T{rows_.read<std::tuple_element_t<Index, T>>(row, Index)...};
    } else if constexpr (struct_row<T>) {
      return T{rows_.read<reflect::field_type<T, Index>>(row, positions_[Index])...};
    } else {
      return rows_.read<T>(row, 0);
    }
  }

  const result_set& rows_;
  std::array<std::size_t, width> positions_{};
};

}  // namespace detail
}  // namespace xf::postgres
