// An Asio program that uses xfuture for a part of its work. Results and cancellation cross in both directions.
#include <chrono>
#include <iostream>

#include <asio/co_spawn.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>

#include <xfuture/asio.hpp>
#include <xfuture/core.hpp>

using xf::xfuture;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;

namespace {

// xfuture waits for Asio.
xfuture<int> answer_after(asio::io_context& context, std::chrono::milliseconds delay) {
  asio::steady_timer timer(context, delay);
  co_await timer.async_wait(xf::use_xfuture);
  co_return 42;
}

// Asio waits for xfuture.
asio::awaitable<void> program(asio::io_context& context) {
  const int answer = co_await xf::async_wait(answer_after(context, 1ms), asio::use_awaitable);
  std::cout << "the answer is " << answer << '\n';

  // Asio cancels the loser. That reaches the future, and through it the timer that it waits for.
  const xfuture<int> slow = answer_after(context, 1h);
  asio::steady_timer patience(context, 1ms);
  co_await (xf::async_wait(slow, asio::use_awaitable) || patience.async_wait(asio::use_awaitable));
  std::cout << "the slow answer was " << xf::to_string(slow.state()) << '\n';
}

}  // namespace

int main() {
  asio::io_context context;
  const xf::loop loop(context);
  const xfuture<void> outcome = asio::co_spawn(context, program(context), xf::use_xfuture);
  context.run();
  outcome.get();
}
