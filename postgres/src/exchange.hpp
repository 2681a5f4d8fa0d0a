#pragma once

#include <libpq-fe.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "postgres/src/connection.hpp"
#include "postgres/src/result_builder.hpp"

namespace xf::postgres::detail {

/// One trip to the server: from sending a request until the server is ready for the next. It borrows the connection and
/// the request, and closes the connection if it is destroyed before that.
class exchange {
 public:
  exchange(connection& link, request& call, clock::duration limit) noexcept;
  exchange(const exchange&) = delete;
  exchange& operator=(const exchange&) = delete;
  ~exchange();

  /// `name` is the prepared statement to run, to describe, or for a preparation to make.
  xfuture<void> run(const char* name = nullptr);

  result_set take_result() noexcept { return std::move(rows_.built); }
  bool gives_rows() const noexcept { return gives_rows_; }
  /// After a description: whether a parameter's type takes a value that it cannot hold, and cuts or rounds it.
  bool has_narrow_parameter() const noexcept { return has_narrow_parameter_; }
  /// Whether the server refused to plan the statement or to take its values, so that none of it has run.
  bool was_refused_before_running() const noexcept { return refused_before_running_; }

 private:
  enum class need : std::uint8_t { nothing, server, reader, source };

  // exchange.cpp: sending, waiting and stopping
  void send(const char* name);
  void send_more_of_batch();
  void flush();
  xfuture<bool> listen();
  void hear(const result<bool>& waited);
  xfuture<bool> request_cancel();
  xfuture<void> hand_over();
  xfuture<void> copy_more();
  void end_copy();
  void stop(const error& reason) noexcept;
  void conclude();
  [[noreturn]] void lose(error_kind kind, std::string_view why);
  [[noreturn]] void lose();
  std::string_view operation() const noexcept;

  // results.cpp: taking what libpq has
  need advance();
  std::optional<need> take_copied_row();
  std::optional<need> take_next_part();
  void take(PGresult* part);
  void take_rows(const PGresult* part);
  void take_count(PGresult* part);
  void take_command(PGresult* part);
  bool has_changed_session() const noexcept;
  void take_failure(const PGresult* report);
  void begin_copy(request_kind kind);
  bool has_rows_for_reader() const noexcept;
  bool has_enough_for_reader() const noexcept;
  need await_server() const noexcept { return has_rows_for_reader() ? need::reader : need::server; }

  connection& link_;
  PGconn* const server_;
  request& call_;
  const clock::duration limit_;
  const bool alone_;  // in no transaction, so that the server commits it by itself

  result_builder rows_;
  std::size_t earlier_memory_ = 0;  // of a batch's finished statements
  std::size_t statements_sent_ = 0;
  std::size_t settings_made_ = 0;
  bytes uncopied_;
  std::size_t unflushed_ = 0;

  clock::time_point deadline_;
  clock::time_point next_cancel_ = clock::never;
  clock::duration cancel_pause_ = std::chrono::milliseconds(20);
  std::optional<error> reason_;   // why this side stops it
  std::optional<error> failure_;  // what the server reported

  enum class copy_state : std::uint8_t { none, in, out, done };
  copy_state copy_ = copy_state::none;
  bool under_way_ = false;
  bool may_take_effect_ = false;
  bool has_unsent_ = false;
  bool batch_is_sent_ = false;
  bool between_statements_ = false;
  bool gives_rows_ = false;
  bool has_narrow_parameter_ = false;
  bool drops_rows_ = false;
  bool refused_before_running_ = false;
  bool cancel_may_linger_ = false;
};

}  // namespace xf::postgres::detail
