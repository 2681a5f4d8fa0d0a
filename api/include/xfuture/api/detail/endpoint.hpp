#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/api/parameters.hpp>
#include <xfuture/api/results.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/handler.hpp>

// Turns a handler's signature into a list of inputs, which the library fills, and a call that takes them from there.
namespace xf::api::detail {

/// They are named as faults and the document name them.
enum class source : std::uint8_t { path, query, header, body, form, extractor };

struct input {
  source from;
  void* target;
  shape_ref type = nullptr;
  std::string_view name = {};
  /// For an extractor. It gives an empty future if it has nothing to wait for.
  xfuture<void> (*extract)(void* target, http::request& incoming) = nullptr;
  bool needs_session = false;
};

/// What a handler answers with if all is well.
struct outcome {
  int status = 0;  ///< zero if the handler makes its own response
  shape_ref type = nullptr;
  bool may_be_missing = false;
};

/// A handler's arguments for one request.
class handler_call {
 public:
  virtual ~handler_call() = default;

  /// Each target is inside this object.
  virtual void list(std::vector<input>& all) = 0;
  /// It borrows this object and the request until its future ends.
  virtual xfuture<http::response> start(http::request& incoming) = 0;
};

class endpoint {
 public:
  virtual ~endpoint() = default;

  virtual std::unique_ptr<handler_call> make_call() = 0;

  outcome result;
  bool sees_the_request = false;
};

template <class R, class... Args>
struct signature {
  using result = R;
};

template <class R, class... Args>
signature<R, Args...> deduce(R (*function)(Args...));
template <class R, class C, class... Args>
signature<R, Args...> deduce(R (C::*function)(Args...));
template <class R, class C, class... Args>
signature<R, Args...> deduce(R (C::*function)(Args...) const);
template <class F>
auto deduce(const F& callable) -> decltype(detail::deduce(&F::operator()));

template <class F>
using signature_of = decltype(detail::deduce(std::declval<F>()));
template <class F>
concept has_one_signature = requires { typename signature_of<F>; };

template <class R>
struct eventual {
  using type = R;
};
template <class T>
struct eventual<xfuture<T>> {
  using type = T;
};

http::response not_found();

template <class R>
http::response respond(R&& result) {
  using type = std::remove_cvref_t<R>;
  if constexpr (std::is_convertible_v<R, http::response>) {
    return std::forward<R>(result);
  } else if constexpr (is_a<type, std::optional>) {
    return result ? detail::respond(*std::forward<R>(result)) : not_found();
  } else if constexpr (is_a<type, created>) {
    http::response made = api::json(result.value).with_status(201);
    if (!result.location.empty()) made.headers().add("Location", result.location);
    return made;
  } else {
    return api::json(result);
  }
}

template <class R>
outcome outcome_of() {
  if constexpr (std::is_void_v<R>) {
    return {204};
  } else if constexpr (std::is_convertible_v<R, http::response>) {
    return {};
  } else if constexpr (is_a<R, std::optional>) {
    outcome found = outcome_of<typename R::value_type>();
    found.may_be_missing = true;
    return found;
  } else if constexpr (is_a<R, created>) {
    return {201, &shape_of<decltype(R::value)>};
  } else {
    return {200, &shape_of<R>};
  }
}

template <class A>
inline constexpr bool is_a_parameter = requires { &extractor<A>::extract; };

/// Where one argument is kept. This one is for a mistake, and goes on as if it were none, so that there is one error.
template <class A>
struct slot {
  void list(std::vector<input>& /*all*/) {
    static_assert(is_a_parameter<A>,
                  "a typed handler takes api::path<T>, api::query<T>, api::body<T>, api::form<T>, "
                  "api::header<\"Name\", T>, api::local<T>, http::request, or a type that has an api::extractor");
  }
  A& get(http::request& /*incoming*/) { std::abort(); }
};

template <>
struct slot<http::request> {
  static void list(std::vector<input>& /*all*/) {}
  static http::request& get(http::request& incoming) { return incoming; }
};

template <class A, class T>
struct filled_slot {
  filled_slot() {
    if constexpr (std::is_default_constructible_v<T>) held.emplace(T());
  }
  input as_input(source from, std::string_view name = {}) { return {from, std::addressof(**held), &shape_of<T>, name}; }
  A& get(http::request& /*incoming*/) { return *held; }

  std::optional<A> held;
};

template <class T>
struct slot<path<T>> : filled_slot<path<T>, T> {
  void list(std::vector<input>& all) {
    static_assert(is_scalar<T>(), "api::path takes a number, a bool, a string, an enum or a time");
    if constexpr (is_scalar<T>()) all.push_back(this->as_input(source::path));
  }
};

template <class T>
inline constexpr bool fits_a_header = is_scalar<T>();
template <class T>
inline constexpr bool fits_a_header<std::optional<T>> = is_scalar<T>();

template <field_name Name, class T>
struct slot<header<Name, T>> : filled_slot<header<Name, T>, T> {
  void list(std::vector<input>& all) {
    static_assert(fits_a_header<T>,
                  "api::header takes a number, a bool, a string, an enum or a time, or a std::optional of one");
    if constexpr (fits_a_header<T>) all.push_back(this->as_input(source::header, Name.view()));
  }
};

template <class A, class T, source From>
struct pairs_slot : filled_slot<A, T> {
  void list(std::vector<input>& all) {
    static_assert(is_flat_struct<T>(),
                  "api::query and api::form take a struct, whose fields are numbers, bools, strings, enums or times, "
                  "or lists of those");
    if constexpr (is_flat_struct<T>()) all.push_back(this->as_input(From));
  }
};
template <class T>
struct slot<query<T>> : pairs_slot<query<T>, T, source::query> {};
template <class T>
struct slot<form<T>> : pairs_slot<form<T>, T, source::form> {};

template <class T>
struct slot<body<T>> : filled_slot<body<T>, T> {
  void list(std::vector<input>& all) { all.push_back(this->as_input(source::body)); }
};

template <std::size_t Index, class A>
struct nth_slot {
  A&& pass(http::request& incoming) { return static_cast<A&&>(kept.get(incoming)); }

  slot<std::remove_cvref_t<A>> kept;
};

template <class R, class Indices, class... Args>
struct argument_list;

template <class R, std::size_t... Index, class... Args>
struct argument_list<R, std::index_sequence<Index...>, Args...> : nth_slot<Index, Args>... {
  using value = typename eventual<std::remove_cvref_t<R>>::type;
  static constexpr bool waits = !std::is_same_v<value, std::remove_cvref_t<R>>;
  static constexpr bool takes_the_request =
      ((std::is_same_v<Args, http::request> || std::is_same_v<Args, http::request&&>) || ...);
  static constexpr bool sees_the_request = (std::is_same_v<std::remove_cvref_t<Args>, http::request> || ...);

  void list([[maybe_unused]] std::vector<input>& all) { (nth_slot<Index, Args>::kept.list(all), ...); }

  /// Gives what `finish` makes of the result. The call is part of that expression, so its parameters last as long.
  template <class F, class Finish>
  auto call(F& function, [[maybe_unused]] http::request& incoming, Finish finish) {
    if constexpr (std::is_void_v<R>) {
      function(nth_slot<Index, Args>::pass(incoming)...);
      return finish();
    } else {
      return finish(function(nth_slot<Index, Args>::pass(incoming)...));
    }
  }

  /// The same for a future, also one of a coroutine that the function has only lent its parameters to.
  template <class Out, class F, class Finish>
  xfuture<Out> call_and_wait(F& function, [[maybe_unused]] http::request& incoming, Finish finish) {
    if constexpr (std::is_void_v<value>) {
      co_await function(nth_slot<Index, Args>::pass(incoming)...);
      co_return finish();
    } else {
      co_return finish(co_await function(nth_slot<Index, Args>::pass(incoming)...));
    }
  }
};

template <class R, class... Args>
argument_list<R, std::index_sequence_for<Args...>, Args...> arguments_for(signature<R, Args...> type);
template <class F>
using arguments_of = decltype(detail::arguments_for(signature_of<F>()));

template <class A>
  requires is_a_parameter<A>
struct slot<A> {
  using arguments = arguments_of<decltype(&extractor<A>::extract)>;

  void list(std::vector<input>& all) {
    static_assert(!arguments::takes_the_request, "an extractor takes http::request only by reference");
    needs.list(all);
    all.push_back({source::extractor, this, nullptr, {}, &extract, needs_a_session<A>});
  }
  A& get(http::request& /*incoming*/) { return *held; }

  static xfuture<void> extract(void* target, http::request& incoming) {
    slot& self = *static_cast<slot*>(target);
    const auto keep = [&self](A&& made) { self.held.emplace(std::move(made)); };
    if constexpr (arguments::waits) {
      return self.needs.template call_and_wait<void>(extractor<A>::extract, incoming, keep);
    } else {
      self.needs.call(extractor<A>::extract, incoming, keep);
      return {};
    }
  }

  arguments needs;
  std::optional<A> held;
};

struct responder {
  http::response operator()() const { return http::response(204); }
  template <class R>
  http::response operator()(R&& result) const {
    return detail::respond(std::forward<R>(result));
  }
};

template <class F>
class typed_endpoint final : public endpoint {
 public:
  explicit typed_endpoint(F&& function) : function_(std::move(function)) {
    result = outcome_of<typename arguments::value>();
    sees_the_request = arguments::sees_the_request;
  }

 private:
  using arguments = arguments_of<F>;

  struct typed_call final : handler_call {
    explicit typed_call(F& called) : function(called) {}

    void list(std::vector<input>& all) override { given.list(all); }
    xfuture<http::response> start(http::request& incoming) override {
      if constexpr (arguments::waits) {
        return given.template call_and_wait<http::response>(function, incoming, responder());
      } else {
        return resolved(given.call(function, incoming, responder()));
      }
    }

    F& function;
    arguments given;
  };

  std::unique_ptr<handler_call> make_call() override {
    handler_call* const made = new typed_call(function_);  // a unique_ptr for each route would be slow to compile
    return std::unique_ptr<handler_call>(made);
  }

  F function_;
};

template <class F, class... Args>
concept answers_plainly =
    std::is_invocable_r_v<http::response, F&, Args...> || std::is_invocable_r_v<xfuture<http::response>, F&, Args...>;

/// Whether an `http::handler` takes it as it is.
template <class F>
concept plain_handler = std::is_base_of_v<http::handler, F> || answers_plainly<F, http::request> || answers_plainly<F>;

}  // namespace xf::api::detail
