// Runs PostgreSQL queries side by side on one thread, with libpq plugged in through spawn_steps.
//   postgres CONNECTION QUERY...
#include <libpq-fe.h>

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/core.hpp>

using xf::xfuture;

namespace {

using connection = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using table = std::unique_ptr<PGresult, decltype(&PQclear)>;

[[noreturn]] void fail(const char* operation, std::string reason) {
  while (reason.ends_with('\n')) reason.pop_back();
  throw xf::exception(xf::error_kind::io, operation, reason);
}

// libpq looks a host's name up with a blocking call, so give it an address or a socket's folder.
xfuture<connection> connect_to(const std::string& settings) {
  connection server(PQconnectStart(settings.c_str()), PQfinish);
  return xf::spawn_steps([server = std::move(server), started = false]() mutable -> xf::step_result<connection> {
    if (PQstatus(server.get()) == CONNECTION_BAD) fail("connect", PQerrorMessage(server.get()));
    switch (std::exchange(started, true) ? PQconnectPoll(server.get()) : PGRES_POLLING_WRITING) {
      case PGRES_POLLING_READING: return xf::step_wait{PQsocket(server.get()), xf::io_events::readable};
      case PGRES_POLLING_WRITING: return xf::step_wait{PQsocket(server.get()), xf::io_events::writable};
      case PGRES_POLLING_OK: return std::move(server);
      default: fail("connect", PQerrorMessage(server.get()));
    }
  });
}

// Gives the result of the last statement. Cancelling closes the connection.
xfuture<table> query(connection server, const std::string& text) {
  if (PQsetnonblocking(server.get(), 1) != 0 || PQsendQuery(server.get(), text.c_str()) == 0) {
    fail("query", PQerrorMessage(server.get()));
  }
  return xf::spawn_steps(
      [owned = std::move(server), last = table(nullptr, PQclear)]() mutable -> xf::step_result<table> {
        PGconn* const link = owned.get();
        const int unsent = PQconsumeInput(link) == 1 ? PQflush(link) : -1;
        if (unsent < 0) fail("query", PQerrorMessage(link));
        if (unsent > 0) return xf::step_wait{PQsocket(link), xf::io_events::either};
        while (PQisBusy(link) == 0) {
          table next(PQgetResult(link), PQclear);
          if (next == nullptr) return std::move(last);
          const ExecStatusType status = PQresultStatus(next.get());
          if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
            fail("query", status == PGRES_FATAL_ERROR ? PQresultErrorMessage(next.get()) : PQresStatus(status));
          }
          last = std::move(next);
        }
        return xf::step_wait{PQsocket(link), xf::io_events::readable};
      });
}

xfuture<table> ask(std::string settings, std::string text) {
  connection server = co_await connect_to(settings);
  co_return co_await query(std::move(server), text);
}

void print(const table& rows) {
  for (int row = 0; row < PQntuples(rows.get()); ++row) {
    for (int column = 0; column < PQnfields(rows.get()); ++column) {
      std::cout << (column == 0 ? "" : "\t") << PQgetvalue(rows.get(), row, column);
    }
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: postgres CONNECTION QUERY...\n";
    return 2;
  }
  try {
    const xf::loop loop;
    std::vector<xfuture<table>> answers;
    for (int index = 2; index < argc; ++index) answers.push_back(ask(argv[1], argv[index]));
    for (const table& rows : xf::gather(std::move(answers)).get()) print(rows);
  } catch (const xf::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
