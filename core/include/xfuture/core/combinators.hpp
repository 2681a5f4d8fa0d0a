#pragma once

#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <xfuture/core/detail/combination.hpp>

// Waiting for several futures of any types, without reading them. For their values, see <xfuture/core/gather.hpp>.
//
// Each takes its sources as arguments, or as one range with a size. It is for any thread and needs no loop.
// A source's failure is not the combinator's. Cancelling ends it at once as `cancelled`, and passes that on to
// every source without waiting for them. An empty future among the sources makes it fail with `argument`.
// If it throws `std::bad_alloc`, the sources are as they were.
// A container that is an rvalue is moved from, and a future that is given twice counts twice.
namespace xf {

/// A combinator that is given more sources than this fails with `range`, and reads none of them.
inline constexpr std::size_t max_sources = std::size_t{1} << 20;

/// The source that ended first, and its position among the sources.
struct pick {
  std::size_t index = 0;
  any_future source;
};

namespace detail {

template <class Source>
concept some_future = std::derived_from<std::remove_cvref_t<Source>, any_future>;

template <class Range>
concept future_range = counted_range<Range> && some_future<element_of<Range>>;

class picking final : public combination_of<pick> {
 public:
  picking(combining rule, std::size_t capacity);

 private:
  future_state store_result() override;
};

class listing final : public combination_of<std::vector<any_future>> {
 public:
  listing(combining rule, std::size_t capacity);

 private:
  future_state store_result() override;

  std::vector<any_future> ended_;
};

template <class Operation, class... Futures>
xfuture<typename Operation::result_type> combine(combining rule, Futures&&... sources) {
  if (const auto refusal = check_source_count(rule, sizeof...(sources))) {
    return failed<typename Operation::result_type>(*refusal);
  }
  auto* operation = new Operation(rule, sizeof...(sources));
  (operation->add(std::forward<Futures>(sources)), ...);
  return operation->launch();
}

}  // namespace detail

/// Resolves when the first source ends, in any state, and leaves the others alone. Of sources that have already ended,
/// it picks the leftmost. With no source it fails with `argument`.
template <detail::some_future... Futures>
xfuture<pick> any(Futures&&... sources) {
  return detail::combine<detail::picking>(detail::combining::any, std::forward<Futures>(sources)...);
}
template <detail::future_range Range>
xfuture<pick> any(Range&& sources) {
  return detail::combine_range<detail::picking>(detail::combining::any, std::forward<Range>(sources));
}

/// Like `any`, but asks the others to cancel before it resolves. It does not wait for them.
template <detail::some_future... Futures>
xfuture<pick> race(Futures&&... sources) {
  return detail::combine<detail::picking>(detail::combining::race, std::forward<Futures>(sources)...);
}
template <detail::future_range Range>
xfuture<pick> race(Range&& sources) {
  return detail::combine_range<detail::picking>(detail::combining::race, std::forward<Range>(sources));
}

/// Resolves with the sources, in their order, when all have ended in any state.
/// With no source it resolves at once.
template <detail::some_future... Futures>
xfuture<std::vector<any_future>> all(Futures&&... sources) {
  return detail::combine<detail::listing>(detail::combining::all, std::forward<Futures>(sources)...);
}
template <detail::future_range Range>
xfuture<std::vector<any_future>> all(Range&& sources) {
  return detail::combine_range<detail::listing>(detail::combining::all, std::forward<Range>(sources));
}

/// Gives a future its type back. Throws an `argument` error if it is empty or its value is of another type.
template <class T>
xfuture<T> future_cast(any_future erased) {
  auto* typed = dynamic_cast<detail::state<T>*>(detail::access::state_of(erased));
  if (typed == nullptr) throw exception(error_kind::argument, "future_cast", "the future is empty or of another type");
  typed->retain(detail::state_base::one_future);
  return detail::access::adopt(typed);
}

}  // namespace xf
