#pragma once

#include <pthread.h>

#include <xfuture/core/function.hpp>

#include "tests/support/catch.hpp"

namespace xf::test {

inline constexpr int million = 1'000'000;

/// Runs `function` to its end on a thread whose stack is 64 KiB.
inline void on_small_stack(unique_function<void()> function) {
  pthread_attr_t attributes;
  REQUIRE(pthread_attr_init(&attributes) == 0);
  REQUIRE(pthread_attr_setstacksize(&attributes, std::size_t{64} * 1024) == 0);
  const auto call = [](void* held) -> void* {
    (*static_cast<unique_function<void()>*>(held))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, call, &function) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace xf::test
