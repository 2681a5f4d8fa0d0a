#include <xfuture/postgres/result_set.hpp>

#include <algorithm>
#include <exception>

#include <xfuture/core/error.hpp>

#include "postgres/src/result_builder.hpp"

namespace xf::postgres {
namespace {

[[noreturn]] void refuse_column(error_kind kind, std::string_view name, std::string_view why) {
  throw exception(kind, "read column \"" + std::string(name) + '"', why);
}

}  // namespace

detail::cell result_set::cell_at(std::size_t row, std::size_t position) const noexcept {
  const std::size_t index = row * columns_.size() + position;
  if (ends_[index] % 2 != 0) return {};
  const std::size_t start = index == 0 ? 0 : ends_[index - 1] / 2;
  return {std::string_view(text_.data() + start, ends_[index] / 2 - start), columns_[position].type};
}

void result_set::find_columns(std::span<const std::string_view> names, std::span<std::size_t> positions) const {
  for (std::size_t field = 0; field < names.size(); ++field) {
    const auto is_named = [&](const column& each) { return each.name == names[field]; };
    const auto found = std::find_if(columns_.begin(), columns_.end(), is_named);
    if (found == columns_.end()) refuse_column(error_kind::not_found, names[field], "the result has no such column");
    if (std::any_of(found + 1, columns_.end(), is_named)) {
      refuse_column(error_kind::range, names[field], "the result has several of that name");
    }
    positions[field] = found - columns_.begin();
  }
}

void result_set::expect_columns(std::size_t wanted) const {
  if (columns_.size() == wanted) return;
  throw exception(error_kind::range, "read a row",
                  "the type takes " + std::to_string(wanted) + " of the result's " + std::to_string(columns_.size()) +
                      " columns, and must take them all");
}

void result_set::expect_one_row() const {
  if (rows_ == 0) throw exception(error_kind::not_found, "read one row", "the result has none");
  if (rows_ > 1) throw exception(error_kind::range, "read one row", "the result has " + std::to_string(rows_));
}

void result_set::blame_column(std::size_t position) const {
  const error why = error::from_exception(std::current_exception());
  if (why.kind() == error_kind::memory) why.raise();
  refuse_column(error_kind::range, columns_[position].name, why.message());
}

void detail::result_builder::reserve(std::size_t columns) {
  constexpr std::size_t usual_value = 24;
  built.columns_.reserve(columns);
  built.ends_.reserve(columns * 4);
  built.text_.reserve(columns * 4 * usual_value);
}

result_set detail::result_builder::take_rows() {
  result_set next;
  next.columns_ = built.columns_;
  return std::exchange(built, std::move(next));
}

}  // namespace xf::postgres
