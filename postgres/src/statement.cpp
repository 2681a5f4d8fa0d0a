#include <xfuture/postgres/statement.hpp>

#include <array>
#include <exception>
#include <memory_resource>

#include "postgres/src/failure.hpp"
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
    // With the server's code for text that it cannot store, so that a program can treat the two alike.
    detail::database_error(error_kind::argument, "", "text cannot contain a NUL: send it as xf::bytes", "22021")
        .raise();
  }
  if (text_.size() > largest_statement) detail::refuse_value("a statement's values may take at most 1 GiB");
  parameters_.push_back({offset, text_.size() - offset, sent_as});
  text_ += '\0';
}

void statement::note_fault() {
  const error why = error::from_exception(std::current_exception());
  if (why.kind() == error_kind::memory) why.raise();
  fault_.emplace(error_kind::argument, "parameter $" + std::to_string(parameters_.size() + 1), "", why);
}

bool detail::statement_view::send(PGconn* server, const char* name) const {
  const std::size_t count = viewed_.parameters_.size();
  std::array<std::byte, 512> usual_room;
  std::pmr::monotonic_buffer_resource room(usual_room.data(), usual_room.size());
  std::pmr::vector<const char*> values(count, &room);
  std::pmr::vector<int> numbers(count * 2, &room);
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
