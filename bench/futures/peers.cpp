#include <future>
#include <utility>

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>

#include "bench/futures/workloads.hpp"

namespace bench::peers {
namespace {

using asio::awaitable;
using number_channel = asio::experimental::channel<void(std::error_code, number)>;

constexpr int one_thread = 1;

[[gnu::noinline]] awaitable<number> identity(number value) { co_return value; }

awaitable<number> call_each(number count) {
  number sum = 0;
  for (number next = 0; next < count; ++next) sum += co_await identity(next);
  co_return sum;
}

awaitable<void> send_each(number_channel& line, number count) {
  for (number next = 0; next < count; ++next) co_await line.async_send(std::error_code(), next, asio::use_awaitable);
}

awaitable<number> receive_each(number_channel& line, number count) {
  number sum = 0;
  for (number next = 0; next < count; ++next) sum += co_await line.async_receive(asio::use_awaitable);
  co_return sum;
}

number run(asio::io_context& context, awaitable<number> task) {
  auto sum = asio::co_spawn(context, std::move(task), asio::use_future);
  context.run();
  return sum.get();
}

}  // namespace

outcome nested_call(number count) {
  asio::io_context context(one_thread);
  return timed([&] { return run(context, call_each(count)); });
}

outcome channel(number count, std::size_t capacity) {
  asio::io_context context(one_thread);
  number_channel line(context, capacity);
  return timed([&] {
    asio::co_spawn(context, send_each(line, count), asio::detached);
    return run(context, receive_each(line, count));
  });
}

outcome promise(number count) {
  return timed([&] {
    number sum = 0;
    for (number next = 0; next < count; ++next) {
      std::promise<number> writer;
      std::future<number> reader = writer.get_future();
      writer.set_value(next);
      sum += reader.get();
    }
    return sum;
  });
}

outcome job_switch(number count) {
  number sum = 0;
  const auto every_other = [&](number first) {
    for (number next = first; next < count; next += 2) {
      sum += next;
      boost::this_fiber::yield();
    }
  };
  return timed([&] {
    boost::fibers::fiber even([&] { every_other(0); });
    boost::fibers::fiber odd([&] { every_other(1); });
    even.join();
    odd.join();
    return sum;
  });
}

outcome pool(number count, number batch) {
  asio::thread_pool threads(one_thread);
  return submit_in_batches(
      count, batch, [&](number value) { return asio::post(threads, asio::use_future([value] { return value; })); });
}

}  // namespace bench::peers
