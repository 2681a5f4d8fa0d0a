#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

// Each workload passes the numbers from 0 up to `count` through the thing that it measures, and adds them up.
// Making its loop or its pool is not timed.
namespace bench {

using number = std::int64_t;

struct outcome {
  std::chrono::nanoseconds time;
  number sum;
};

template <class F>
outcome timed(F add_up) {
  const auto start = std::chrono::steady_clock::now();
  const number sum = add_up();
  return {std::chrono::steady_clock::now() - start, sum};
}

namespace ours {
outcome nested_call(number count);
outcome channel(number count, std::size_t capacity);
outcome promise(number count);
outcome job_switch(number count);
outcome pool(number count, number batch);
}  // namespace ours

namespace peers {
outcome nested_call(number count);
outcome channel(number count, std::size_t capacity);
outcome promise(number count);
outcome job_switch(number count);
outcome pool(number count, number batch);
}  // namespace peers

/// Submits `batch` functions to a pool whose thread is up, reads their futures, and starts over.
template <class Submit>
outcome submit_in_batches(number count, number batch, Submit submit) {
  std::vector<decltype(submit(0))> futures;
  futures.reserve(batch);
  submit(0).get();
  return timed([&] {
    number sum = 0;
    for (number next = 0; next < count; futures.clear()) {
      while (next < count && std::ssize(futures) < batch) futures.push_back(submit(next++));
      for (auto& future : futures) sum += future.get();
    }
    return sum;
  });
}

}  // namespace bench
