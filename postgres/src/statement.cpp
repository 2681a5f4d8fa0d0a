#include <xfuture/postgres/statement.hpp>

#include <exception>

#include "postgres/src/statement_view.hpp"

namespace xf::postgres {
namespace {

// The protocol's own limits.
constexpr std::size_t most_parameters = 65'535;
constexpr std::size_t largest_statement = (std::size_t{1} << 30) - (std::size_t{1} << 20);

}  // namespace

void statement::begin(std::string_view sql, std::size_t count) {
  constexpr std::size_t usual_parameter = 24;
  text_.reserve(sql.size() + 1 + count * usual_parameter);
  text_.append(sql) += '\0';
  parameters_.reserve(count);
  if (sql.find('\0') != std::string_view::npos) fault_.emplace(error_kind::argument, "query", "the SQL contains a NUL");
  if (count > most_parameters || sql.size() > largest_statement) {
    fault_.emplace(error_kind::argument, "query", "the statement is too large");
  }
}

void statement::end_parameter(std::size_t offset, form sent_as) {
  if (sent_as == form::text && text_.find('\0', offset) != std::string::npos) {
    detail::refuse_value("text cannot contain a NUL: send it as xf::bytes");
  }
  if (text_.size() > largest_statement) detail::refuse_value("a statement's values may take at most 1 GiB");
  parameters_.push_back({offset, text_.size() - offset, sent_as});
  text_ += '\0';
}

void statement::note_fault() {
  const error why = error::from_exception(std::current_exception());
  if (why.kind() == error_kind::memory) why.raise();
  fault_.emplace(error_kind::argument, "parameter $" + std::to_string(parameters_.size() + 1), why.message());
}

bool detail::statement_view::send(PGconn* server, const char* name) const {
  const std::size_t count = viewed_.parameters_.size();
  std::vector<const char*> values(count);
  std::vector<int> numbers(count * 2);
  int* const lengths = numbers.data();
  int* const formats = lengths + count;
  for (std::size_t index = 0; index < count; ++index) {
    const statement::parameter& each = viewed_.parameters_[index];
    if (each.sent_as != statement::form::null) values[index] = viewed_.text_.data() + each.offset;
    lengths[index] = static_cast<int>(each.size);
    formats[index] = each.sent_as == statement::form::binary ? 1 : 0;
  }
  const auto total = static_cast<int>(count);
  if (name != nullptr) return PQsendQueryPrepared(server, name, total, values.data(), lengths, formats, 0) == 1;
  return PQsendQueryParams(server, sql(), total, nullptr, values.data(), lengths, formats, 0) == 1;
}

}  // namespace xf::postgres
