#include <xfuture/core.hpp>

#include "bench/futures/workloads.hpp"

namespace bench::ours {
namespace {

using xf::xfuture;

[[gnu::noinline]] xfuture<number> identity(number value) { co_return value; }

xfuture<number> call_each(number count) {
  number sum = 0;
  for (number next = 0; next < count; ++next) sum += co_await identity(next);
  co_return sum;
}

xfuture<void> send_each(xf::channel<number> line, number count) {
  for (number next = 0; next < count; ++next) co_await line.send(next);
}

xfuture<number> receive_each(xf::channel<number> line, number count) {
  number sum = 0;
  for (number next = 0; next < count; ++next) sum += *co_await line.receive();
  co_return sum;
}

}  // namespace

outcome nested_call(number count) {
  const xf::loop loop;
  return timed([&] { return loop.spawn([&] { return call_each(count); }).get(); });
}

outcome channel(number count, std::size_t capacity) {
  const xf::loop loop;
  const xf::channel<number> line(capacity);
  return timed([&] {
    const auto sender = loop.spawn([&] { return send_each(line, count); });
    return loop.spawn([&] { return receive_each(line, count); }).get();
  });
}

outcome promise(number count) {
  return timed([&] {
    number sum = 0;
    for (number next = 0; next < count; ++next) {
      const auto ends = xf::make_promise<number>();
      ends.promise.resolve(next);
      sum += ends.future.get();
    }
    return sum;
  });
}

outcome job_switch(number count) {
  const xf::loop loop;
  number sum = 0;
  const auto every_other = [&](number first) {
    for (number next = first; next < count; next += 2) {
      sum += next;
      xf::this_job::yield();
    }
  };
  return timed([&] {
    const auto even = loop.spawn([&] { every_other(0); });
    const auto odd = loop.spawn([&] { every_other(1); });
    even.get();
    odd.get();
    return sum;
  });
}

outcome pool(number count, number batch) {
  const xf::thread_pool threads({.threads = 1});
  return submit_in_batches(count, batch, [&](number value) { return threads.submit([value] { return value; }); });
}

}  // namespace bench::ours
