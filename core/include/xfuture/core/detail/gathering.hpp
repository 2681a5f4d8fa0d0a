#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/core/detail/combination.hpp>
#include <xfuture/core/detail/follower.hpp>

namespace xf::detail {

template <class Source>
concept typed_future = future_traits<std::decay_t<Source>>::is_future;

template <class Source>
concept value_source = typed_future<Source> || std::is_invocable_v<std::decay_t<Source>&>;

template <class Range>
concept value_source_range = counted_range<Range> && value_source<element_of<Range>>;

template <class Source>
struct source_traits {
  using value = eventual_value<Source>;
  using kept = Source;
};
template <class T>
struct source_traits<xfuture<T>> {
  using value = T;
  struct kept {
    explicit kept(const any_future& /*held_by_its_slot*/) noexcept {}
  };
};

template <class Source>
using source_value = typename source_traits<std::decay_t<Source>>::value;

template <class... Values>
using gathered_tuple = std::conditional_t<(std::is_void_v<Values> && ...), void, std::tuple<stored<Values>...>>;
template <class Value>
using gathered_vector = std::conditional_t<std::is_void_v<Value>, void, std::vector<stored<Value>>>;

template <class... Values>
class tuple_gathering : public combination_of<gathered_tuple<Values...>> {
 protected:
  using combination_of<gathered_tuple<Values...>>::combination_of;

 private:
  future_state store_result() override { return store_values(std::index_sequence_for<Values...>()); }

  template <std::size_t... Index>
  future_state store_values(std::index_sequence<Index...> /*indices*/) {
    if constexpr ((std::is_void_v<Values> && ...)) {
      return this->out().store_value();
    } else {
      return this->out().store_value(gathered_tuple<Values...>{this->template take<Values>(Index)...});
    }
  }
};

template <class Value>
class vector_gathering : public combination_of<gathered_vector<Value>> {
 protected:
  vector_gathering(combining rule, std::size_t capacity) : combination_of<gathered_vector<Value>>(rule, capacity) {
    if constexpr (!std::is_void_v<Value>) values_.reserve(capacity);
  }

 private:
  future_state store_result() override {
    if constexpr (!std::is_void_v<Value>) {
      for (std::size_t index = 0; index < this->size(); ++index) values_.push_back(this->template take<Value>(index));
    }
    return this->out().store_value(std::move(values_));
  }

  stored<gathered_vector<Value>> values_;
};

template <class Value>
class first_value : public combination_of<Value> {
 protected:
  using combination_of<Value>::combination_of;

 private:
  future_state store_result() override { return this->out().store_value(this->template take<Value>(this->winner())); }
};

/// Adds what `callable` returns, unless there is no longer any point in calling it.
template <class F>
void add_call(combination& operation, F& callable) noexcept {
  if (is_empty_callable(callable)) return operation.refuse_empty_callable();
  if (operation.outcome_known()) return;
  try {
    operation.add(call_as_future(callable));
  } catch (...) {
    operation.refuse(current_error());
  }
}

/// A combinator of a list of arguments, which owns those that are callables.
template <class Base, class... Sources>
class of_arguments final : public Base {
 public:
  static xfuture<typename Base::result_type> combine(combining rule, Sources&&... sources) {
    auto* operation = new of_arguments(rule, std::forward<Sources>(sources)...);
    // The constructor has taken only the callables, and `add_each` takes only the futures.
    // NOLINTNEXTLINE(bugprone-use-after-move)
    operation->add_each(std::index_sequence_for<Sources...>(), std::forward<Sources>(sources)...);
    return operation->launch();
  }

 private:
  explicit of_arguments(combining rule, Sources&&... sources)
      : Base(rule, sizeof...(sources)), kept_(std::forward<Sources>(sources)...) {
    this->keeps_callables_ = !(typed_future<Sources> && ...);
  }

  template <std::size_t... Index>
  void add_each(std::index_sequence<Index...> /*indices*/, Sources&&... sources) noexcept {
    (add_one(std::get<Index>(kept_), std::forward<Sources>(sources)), ...);
  }

  template <class Kept, class Source>
  void add_one(Kept& kept, Source&& source) noexcept {
    if constexpr (typed_future<Source>) {
      this->add(std::forward<Source>(source));
    } else {
      add_call(*this, kept);
    }
  }

  std::tuple<typename source_traits<std::decay_t<Sources>>::kept...> kept_;
};

/// A combinator of a range of callables, which owns them.
template <class Base, class Element>
class of_elements final : public Base {
 public:
  of_elements(combining rule, std::size_t capacity) : Base(rule, capacity) {
    this->keeps_callables_ = true;
    kept_.reserve(capacity);
  }

  template <class F>
  void add(F&& callable) {
    add_call(*this, kept_.emplace_back(std::forward<F>(callable)));
  }

 private:
  std::vector<Element> kept_;
};

template <class Base, class T>
class of_elements<Base, xfuture<T>> final : public Base {
 public:
  of_elements(combining rule, std::size_t capacity) : Base(rule, capacity) {}
};

}  // namespace xf::detail
