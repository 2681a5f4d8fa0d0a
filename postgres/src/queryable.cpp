#include <xfuture/postgres/queryable.hpp>

#include "postgres/src/cursor.hpp"
#include "postgres/src/request.hpp"
#include "postgres/src/statement_view.hpp"
#include "postgres/src/waiting.hpp"

namespace xf::postgres {
namespace {

using detail::request;
using detail::request_kind;
using performer_handle = std::shared_ptr<detail::performer>;

xfuture<result_set> perform_if_sound(detail::performer& through, request call) {
  try {
    detail::statement_view(call.asked).check();
    if (call.batch) {
      for (const statement& each : call.batch->statements) detail::statement_view(each).check();
    }
  } catch (const exception& unsound) {
    return failed<result_set>(unsound.error());
  }
  return through.perform(std::move(call));
}

xfuture<result_set> start_call(const performer_handle& through, request call) {
  return detail::on_a_loop(
      [through, made = std::move(call)]() mutable { return perform_if_sound(*through, std::move(made)); });
}

std::shared_ptr<detail::cursor> start_stream(const performer_handle& through, request_kind kind, statement asked) {
  const auto rows = std::make_shared<detail::feed>();
  detail::producer filling = detail::on_a_loop([through, rows, call = request{kind, std::move(asked), rows}]() mutable {
    return detail::produce(perform_if_sound(*through, std::move(call)), rows);
  });
  const auto place = through->is_transaction() ? detail::stream_kind::in_transaction : detail::stream_kind::alone;
  return detail::make_cursor(place, rows, std::move(filling));
}

std::uint64_t count_of(const result_set& rows) noexcept { return rows.count(); }

}  // namespace

xfuture<result_set> queryable::query(statement asked) const {
  return start_call(performer_, {request_kind::rows, std::move(asked)});
}

xfuture<std::uint64_t> queryable::count_rows(statement asked) const {
  return start_call(performer_, {request_kind::count, std::move(asked)}).then(count_of);
}

std::shared_ptr<detail::cursor> queryable::open_stream(statement asked) const {
  return start_stream(performer_, request_kind::stream, std::move(asked));
}

xfuture<std::vector<result_set>> queryable::batch(std::vector<statement> statements) const {
  if (statements.empty()) return resolved(std::vector<result_set>());
  const auto parts = std::make_shared<detail::batch_parts>();
  parts->statements = std::move(statements);
  return start_call(performer_, {.kind = request_kind::batch, .asked = statement(""), .batch = parts})
      .then([parts](const result_set& /*none*/) { return std::move(parts->results); });
}

xfuture<void> queryable::script(std::string_view sql) const {
  return start_call(performer_, {request_kind::script, statement(sql)}).then([](const result_set& /*none*/) {});
}

xfuture<std::uint64_t> queryable::copy_in(std::string_view sql, copy_source source) const {
  if (!source) return failed<std::uint64_t>(error(error_kind::argument, "copy", "the callable is empty"));
  return start_call(performer_, {.kind = request_kind::copy_in, .asked = statement(sql), .source = std::move(source)})
      .then(count_of);
}

stream<bytes> queryable::copy_out(std::string_view sql) const {
  return postgres::stream<bytes>(start_stream(performer_, request_kind::copy_out, statement(sql)));
}

}  // namespace xf::postgres
