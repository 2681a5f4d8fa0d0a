#include <xfuture/core/span.hpp>

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <random>

#include <xfuture/core/clock.hpp>

#include "core/internal/current_span.hpp"
#include "core/internal/utf8.hpp"

namespace xf {
namespace {

using detail::current_span;
using detail::trace_access;

constexpr std::size_t longest_span_text = 1024;
constexpr std::size_t most_attributes = 64;

std::string as_span_text(std::string_view given) {
  std::string kept;
  kept.reserve(std::min(given.size(), longest_span_text));
  while (!given.empty()) {
    const std::size_t size = detail::first_character_size(given);
    const std::string_view character = size != 0 ? given.substr(0, size) : detail::replacement_character;
    if (kept.size() + character.size() > longest_span_text) break;
    kept.append(character);
    given.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return kept;
}

constinit thread_local bool ids_are_seeded = false;

// The ids of spans must be unique, and need not be secret.
std::mt19937_64& id_generator() {
  // The child of a fork must not repeat its parent's. It has only the thread that forked.
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] { ids_are_seeded = false; });
  static thread_local std::mt19937_64 generator;  // NOLINT(bugprone-random-generator-seed): it is seeded below
  if (!ids_are_seeded) {
    std::random_device source;
    std::seed_seq seeds{source(), source(), source(), source(), source(), source(), source(), source()};
    generator.seed(seeds);
    ids_are_seeded = true;
  }
  return generator;
}

// `digits` are a multiple of 16, and never all zero.
void fill_id(std::span<char> digits) {
  std::uint64_t bits = 0;
  for (std::size_t index = 0; index < digits.size(); ++index, bits >>= 4) {
    while (index % 16 == 0 && bits == 0) bits = id_generator()();
    digits[index] = std::string_view("0123456789abcdef")[bits % 16];
  }
}

/// Runs `work`, and goes on without it if there is no memory or no randomness.
template <class Work>
void if_possible(Work work) noexcept {
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): tracing must not fail the work that it watches
  }
}

}  // namespace

struct span::state : detail::pooled {
  span_record record;
  std::shared_ptr<span_sink> sink;  // null for a trace that is only passed on
  const clock::time_point began = clock::now();
  const int exceptions_at_start = std::uncaught_exceptions();
};

span::span(std::string_view name, span_kind kind) noexcept {
  const current_span* const parent = current_span::find();
  if (parent == nullptr || parent->sink == nullptr) return;
  if_possible([&] {
    trace_context own = parent->context;
    fill_id(trace_access::span_id(own));
    start(own, parent->sink, parent->context.span_id(), name, kind);
  });
}

span::span(std::shared_ptr<span_sink> sink, std::string_view name, span_kind kind,
           const trace_context& caller) noexcept {
  if (sink == nullptr) return;
  if_possible([&] {
    trace_context own = caller;
    trace_access::begin(own);
    if (!caller.valid()) fill_id(trace_access::trace_id(own));
    fill_id(trace_access::span_id(own));
    trace_access::set_sampled(own, sink->samples(own.trace_id(), caller));
    start(own, own.sampled() ? std::move(sink) : nullptr, caller.span_id(), name, kind);
  });
}

span trace_access::start_server_span(const current_span& own, std::string_view parent_id,
                                     std::string_view name) noexcept {
  span made;
  made.start(own.context, own.sink, parent_id, name, span_kind::server);
  return made;
}

void span::start(const trace_context& own, std::shared_ptr<span_sink> sink, std::string_view parent_id,
                 std::string_view name, span_kind kind) noexcept {
  if_possible([&] {
    auto made = std::make_unique<state>();
    made->record.context = own;
    made->sink = std::move(sink);
    if (made->sink != nullptr) {
      made->record.parent_id = parent_id;
      made->record.name = as_span_text(name);
      made->record.kind = kind;
      made->record.start = std::chrono::system_clock::now();
    }
    state_ = made.release();
  });
}

bool span::recording() const noexcept { return state_ != nullptr && state_->sink != nullptr; }

trace_context span::context() const noexcept { return state_ != nullptr ? state_->record.context : current_trace(); }

local_scope span::enter() const noexcept {
  task_locals entered = task_locals::current();
  if (state_ != nullptr) {
    if_possible([&] {
      auto* const own = new current_span(current_request_id());
      own->context = state_->record.context;
      own->sink = state_->sink;
      entered = detail::adopt_locals(detail::locals_with(own));
    });
  }
  return std::move(entered).enter();
}

void span::add(const log_field& attribute) noexcept {
  if (!recording()) return;
  const auto value = [&]() -> span_record::value {
    switch (attribute.type_) {
      case log_field::type::text: return as_span_text(attribute.text_);
      case log_field::type::boolean: return attribute.whole_ != 0;
      case log_field::type::real: return attribute.real_;
      case log_field::type::unsigned_integer:
        // OpenTelemetry's integers are signed.
        if (attribute.whole_ > std::numeric_limits<std::int64_t>::max()) return std::to_string(attribute.whole_);
        break;
      case log_field::type::integer: break;
    }
    return static_cast<std::int64_t>(attribute.whole_);
  };
  if_possible([&] {
    auto& all = state_->record.attributes;
    std::string name = as_span_text(attribute.name_);
    const auto earlier = std::ranges::find_if(all, [&](const auto& each) { return each.first == name; });
    if (earlier != all.end()) {
      earlier->second = value();
    } else if (all.size() < most_attributes) {
      all.emplace_back(std::move(name), value());
    } else {
      ++state_->record.dropped_attributes;
    }
  });
}

void span::set_name(std::string_view name) noexcept {
  if (recording()) if_possible([&] { state_->record.name = as_span_text(name); });
}

void span::fail(std::string_view why) noexcept {
  if (!recording()) return;
  std::string& kept = state_->record.failure.emplace();
  if_possible([&] { kept = as_span_text(why); });
}

void span::end() noexcept {
  const std::unique_ptr<state> ended(std::exchange(state_, nullptr));
  if (ended == nullptr || ended->sink == nullptr) return;
  // By the steady clock, so that setting the system's gives no span a wrong length.
  const clock::duration length = std::max(clock::now() - ended->began, clock::duration::zero());
  ended->record.end = ended->record.start + std::chrono::duration_cast<std::chrono::system_clock::duration>(length);
  ended->sink->take(std::move(ended->record));
}

void span::close() noexcept {
  if (std::uncaught_exceptions() > state_->exceptions_at_start && !state_->record.failure) {
    fail("an exception ended it");
  }
  end();
}

}  // namespace xf
