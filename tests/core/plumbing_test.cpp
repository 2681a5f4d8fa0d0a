#include <cstring>
#include <functional>
#include <random>

#include <xfuture/core/detail/byte_buffer.hpp>

#include "core/internal/brief_spin.hpp"
#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

TEST_CASE("copies and slices of bytes share memory that lasts as long as any of them") {
  bytes whole = "hello world";
  const bytes copy = whole;
  bytes word = whole.slice(6, 100);
  CHECK(copy.data() == whole.data());
  CHECK(word.data() == whole.data() + 6);
  CHECK(whole.slice(11).empty());
  CHECK_THROWS_AS(whole.slice(12), std::out_of_range);
  whole = {};
  CHECK(word == bytes("world"));
  word.remove_prefix(2);
  CHECK(word.text() == "rld");
  word.remove_prefix(4);
  CHECK(word == bytes(""));
}

TEST_CASE("bytes take over a large string without a copy") {
  std::string text(4096, 'x');
  const void* const memory = text.data();
  const bytes taken(std::move(text));
  CHECK(taken.data() == memory);
  CHECK(taken.size() == 4096);
  CHECK(bytes(std::string("small")).text() == "small");
}

TEST_CASE("bytes may be read and dropped on several threads") {
  std::array<bytes, 2> copies;
  std::array<std::string, 2> read;
  race([&] { copies[0] = copies[1] = bytes("shared"); }, [&] { return read[0] == "shared" && read[1] == "shared"; },
       [&] { read[0] = std::exchange(copies[0], {}).text(); }, [&] { read[1] = std::exchange(copies[1], {}).text(); });
}

TEST_CASE("a byte buffer behaves as a string would") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  detail::byte_buffer buffer;
  std::string model;
  int faults = 0;
  for (int step = 0; step < 3000; ++step) {
    const std::size_t some = random() % (model.size() + 1);
    const std::string more(random() % (step % 50 == 0 ? 5000 : 100), static_cast<char>('a' + (step % 26)));
    switch (random() % 8) {
      case 0:
        buffer.consume(some);
        model.erase(0, some);
        break;
      case 1:
        buffer.truncate(some);
        model.resize(some);
        break;
      case 2:
        faults += buffer.take(some).text() == model.substr(0, some) ? 0 : 1;
        model.erase(0, some);
        break;
      case 3:
        more.copy(buffer.prepare(more.size() + 10), more.size());
        buffer.commit(more.size());
        model += more;
        break;
      case 4: buffer = detail::byte_buffer(buffer); break;
      default: buffer.append(more); model += more;
    }
    faults += buffer.view() == model ? 0 : 1;
  }
  CHECK(faults == 0);
}

TEST_CASE("a byte buffer that has been read holds no memory, and one that cannot grow keeps its contents") {
  detail::byte_buffer buffer;
  const allocation_counter allocations;
  buffer.append("text");
  buffer.consume(4);
  const auto kept = allocations.kept();
  CHECK(kept == 0);
  buffer.append("text");
  CHECK(thrown_kind([&] { buffer.prepare(std::size_t{1} << 31); }) == "range");
  CHECK(thrown_kind([&] { buffer.prepare(SIZE_MAX - 1); }) == "range");
  CHECK(buffer.view() == "text");
}

TEST_CASE("a function owns a move-only callable of any size, and destroys it once") {
  int destroyed = 0;
  const auto check = [&](auto padding, std::size_t expected_allocations) {
    auto callable = [held = on_destruction([&] { ++destroyed; }), padding](std::unique_ptr<int> number) {
      return *number + padding[0];
    };
    const allocation_counter allocations;
    unique_function<int(std::unique_ptr<int>)> first = std::move(callable);
    auto second = std::move(first);
    first = std::move(second);
    const auto made = allocations.made();
    CHECK(made == expected_allocations);
    CHECK(first(std::make_unique<int>(2)) == 3);
    CHECK(destroyed == 0);
    first = {};
    CHECK_FALSE(first);
    CHECK(std::exchange(destroyed, 0) == 1);
  };
  check(std::array<int, 1>{1}, 0);
  check(std::array<int, 50>{1}, 1);
}

TEST_CASE("a function may be assigned one that it owns") {
  auto inner = std::make_unique<unique_function<int()>>([] { return 2; });
  unique_function<int()>& owned = *inner;
  unique_function<int()> outer = [held = std::move(inner)] { return 1; };
  outer = std::move(owned);
  CHECK(outer() == 2);
}

TEST_CASE("a function made from an empty callable is empty") {
  CHECK_FALSE(unique_function<void()>(std::function<void()>()));
  CHECK_FALSE(unique_function<void()>(static_cast<void (*)()>(nullptr)));
  CHECK_FALSE(unique_function<void()>(unique_function<int()>()));
}

TEST_CASE("a log line is one line of bounded length, and needs no allocation") {
  captured_log captured;
  log(log_level::info, "peer", "said\r\nforged\x7f");
  log(log_level::info, std::string(5000, '\n'), "lost");
  CHECK(captured.lines.at(0) == R"(peer: said\x0d\x0aforged\x7f)");
  CHECK(captured.lines.at(1).size() <= 2048);

  log_level heard = log_level::info;
  set_log_sink([&](log_level level, std::string_view /*line*/) { heard = level; });
  const allocation_counter allocations;
  log(log_level::warning, "a subject that is too long for a small string", "and a detail");
  const auto made = allocations.made();
  CHECK(made == 0);
  CHECK(heard == log_level::warning);
}

TEST_CASE("the log's sink gets one line at a time") {
  captured_log captured;
  const auto write = [] { log(log_level::info, "line"); };
  race([&] { captured.lines.clear(); }, [&] { return captured.lines == strings{"line", "line"}; }, write, write);
}

TEST_CASE("every size gets a block that is large enough, from a bin of one capacity") {
  std::array<std::size_t, std::tuple_size_v<decltype(detail::pool_bins)>> capacities{};
  int faults = 0;
  for (std::size_t size = 1; size <= detail::pool_largest; ++size) {
    const std::size_t capacity = detail::pool_capacity_for(size);
    const std::size_t earlier = std::exchange(capacities.at(detail::pool_bin_of(size)), capacity);
    if (capacity < size || (earlier != 0 && earlier != capacity)) ++faults;
  }
  CHECK(faults == 0);
}

TEST_CASE("a spin that is in vain is tried ever more rarely, and one that succeeds every time") {
  const bool succeeds = GENERATE(true, false);
  detail::brief_spin spin;
  int tries = 0;
  for (int call = 0; call < 1000; ++call) {
    bool tried = false;
    const bool held = spin.until([&] {
      tried = true;
      return succeeds;
    });
    REQUIRE(held == succeeds);
    tries += tried ? 1 : 0;
  }
  CHECK(tries == (succeeds ? 1000 : 9));
}

TEST_CASE("the pool reuses blocks, keeps a bounded number, and gives them back") {
  const std::size_t size = GENERATE(std::size_t{1000}, detail::pool_largest);
  std::vector<void*> blocks(std::size_t{4} * 1024 * 1024 / size);
  const auto cycle = [&] {
    for (void*& block : blocks) block = std::memset(detail::pool_allocate(size), 1, size);
    for (void* block : blocks) detail::pool_free(block, size);
  };
  const allocation_counter allocations;
  cycle();
  const bool is_on = detail::pool_bins[detail::pool_bin_of(size)].first != nullptr;
  cycle();
  const std::size_t reused = (2 * blocks.size()) - allocations.made();
  const auto kept = allocations.kept();
  CHECK(kept == 0);
  CHECK((reused != 0) == is_on);
  CHECK(reused <= blocks.size() / 2);
}

TEST_CASE("the pool comes to keep the large blocks that every round needs, up to 16 MiB more, until it is trimmed") {
  constexpr std::size_t size = std::size_t{128} * 1024;
  const std::size_t count = GENERATE(64, 200);
  std::vector<void*> blocks(count);
  const auto fresh_in_a_round = [&] {
    std::size_t fresh = 0;
    for (void*& block : blocks) {
      if (detail::pool_bins[detail::pool_bin_of(size)].first == nullptr) ++fresh;
      block = detail::pool_allocate(size);
    }
    for (void* block : blocks) detail::pool_free(block, size);
    return fresh;
  };
  for (int again = 0; again < 2; ++again) {
    detail::pool_trim();
    CHECK(fresh_in_a_round() == count);
    if (detail::pool_bins[detail::pool_bin_of(size)].first == nullptr) return;  // the pool is off
    CHECK(fresh_in_a_round() == count - 16);
    CHECK(fresh_in_a_round() == count - std::min<std::size_t>(count, 16 + 128));
  }
  detail::pool_trim();
}

}  // namespace
}  // namespace xf::test
