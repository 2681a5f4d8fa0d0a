#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/detail/gathering.hpp>

// The structured combinators. Once the outcome is known, or on a request to cancel, they cancel the sources that are
// left and wait for them to end. So a source may borrow from a caller that awaits the combinator.
//
// A source is a future, or a callable that returns a value or a future. Callables are called at once, from left to
// right until the outcome is known, and are owned until the combinator ends. Sources come as arguments, or as one range
// with a size of at most `xf::max_sources`. Values are read as from an rvalue future. An empty future or callable makes
// the combinator fail with `argument`. Any thread; no loop is needed. If one of these throws `std::bad_alloc`, the
// futures are as they were and nothing has been called.
//
// A container that is an rvalue is moved from, and a future that is given twice counts twice. C++ evaluates arguments
// in any order, so if it matters which source starts first, make its future before the call.
namespace xf {

/// Stands in the tuple of `gather` for a source whose value is `void`.
using no_value = detail::nothing;

/// Resolves with a tuple of all the values, or with `void` if every one is `void`.
/// As soon as a source ends without a value it stops the others, and then ends as that source did.
/// The later failures are logged unless someone reads them. With no source it resolves at once.
template <detail::value_source... Sources>
auto gather(Sources&&... sources) {
  using operation = detail::of_arguments<detail::tuple_gathering<detail::source_value<Sources>...>, Sources...>;
  return operation::combine(detail::combining::gather, std::forward<Sources>(sources)...);
}

/// The same, with a vector in the order of the range.
template <detail::value_source_range Range>
auto gather(Range&& sources) {
  using element = detail::element_of<Range>;
  using operation = detail::of_elements<detail::vector_gathering<detail::source_value<element>>, element>;
  return detail::combine_range<operation>(detail::combining::gather, std::forward<Range>(sources));
}

/// Resolves with the first value that a source gives, and discards later ones. It skips failures; if no source gives a
/// value, it fails with the leftmost failure as its cause.
/// If none has failed, it ends `cancelled` or `closed` as they did. The failures that it skips are not logged.
template <detail::value_source Source, detail::value_source... Others>
auto first(Source&& source, Others&&... others) {
  using value = detail::source_value<Source>;
  static_assert((std::is_same_v<value, detail::source_value<Others>> && ...),
                "the sources of xf::first must give one type of value: xf::race takes different ones");
  return detail::of_arguments<detail::first_value<value>, Source, Others...>::combine(
      detail::combining::first, std::forward<Source>(source), std::forward<Others>(others)...);
}

/// The same. With an empty range it fails with `argument`.
template <detail::value_source_range Range>
auto first(Range&& sources) {
  using element = detail::element_of<Range>;
  using operation = detail::of_elements<detail::first_value<detail::source_value<element>>, element>;
  return detail::combine_range<operation>(detail::combining::first, std::forward<Range>(sources));
}

}  // namespace xf
