#pragma once

#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

// The fields of a plain struct, in order and without their names. A structured binding that does not fit is a hard
// error, so what the struct can be initialised with decides first whether one fits.
namespace xf::http::detail {

inline constexpr std::size_t most_aggregate_fields = 32;

template <std::size_t Count>
struct first_fields;

#define XF_EACH_1(item) item(1)
#define XF_EACH_2(item) XF_EACH_1(item), item(2)
#define XF_EACH_3(item) XF_EACH_2(item), item(3)
#define XF_EACH_4(item) XF_EACH_3(item), item(4)
#define XF_EACH_5(item) XF_EACH_4(item), item(5)
#define XF_EACH_6(item) XF_EACH_5(item), item(6)
#define XF_EACH_7(item) XF_EACH_6(item), item(7)
#define XF_EACH_8(item) XF_EACH_7(item), item(8)
#define XF_EACH_9(item) XF_EACH_8(item), item(9)
#define XF_EACH_10(item) XF_EACH_9(item), item(10)
#define XF_EACH_11(item) XF_EACH_10(item), item(11)
#define XF_EACH_12(item) XF_EACH_11(item), item(12)
#define XF_EACH_13(item) XF_EACH_12(item), item(13)
#define XF_EACH_14(item) XF_EACH_13(item), item(14)
#define XF_EACH_15(item) XF_EACH_14(item), item(15)
#define XF_EACH_16(item) XF_EACH_15(item), item(16)
#define XF_EACH_17(item) XF_EACH_16(item), item(17)
#define XF_EACH_18(item) XF_EACH_17(item), item(18)
#define XF_EACH_19(item) XF_EACH_18(item), item(19)
#define XF_EACH_20(item) XF_EACH_19(item), item(20)
#define XF_EACH_21(item) XF_EACH_20(item), item(21)
#define XF_EACH_22(item) XF_EACH_21(item), item(22)
#define XF_EACH_23(item) XF_EACH_22(item), item(23)
#define XF_EACH_24(item) XF_EACH_23(item), item(24)
#define XF_EACH_25(item) XF_EACH_24(item), item(25)
#define XF_EACH_26(item) XF_EACH_25(item), item(26)
#define XF_EACH_27(item) XF_EACH_26(item), item(27)
#define XF_EACH_28(item) XF_EACH_27(item), item(28)
#define XF_EACH_29(item) XF_EACH_28(item), item(29)
#define XF_EACH_30(item) XF_EACH_29(item), item(30)
#define XF_EACH_31(item) XF_EACH_30(item), item(31)
#define XF_EACH_32(item) XF_EACH_31(item), item(32)
#define XF_EMPTY(number) \
  {                      \
  }
#define XF_NAME(number) field##number

// Empty braces stand for a whole field each, even for an array.
#define XF_FIRST_FIELDS(count)                                                          \
  template <>                                                                           \
  struct first_fields<count> {                                                          \
    template <class T>                                                                  \
    static constexpr bool exist = requires { T{XF_EACH_##count(XF_EMPTY)}; };           \
    template <class T, class Next>                                                      \
    static constexpr bool precede = requires { T{XF_EACH_##count(XF_EMPTY), Next()}; }; \
    template <class T, class F>                                                         \
    static void pass(const T& whole, F take) {                                          \
      const auto& [XF_EACH_##count(XF_NAME)] = whole;                                   \
      take(XF_EACH_##count(XF_NAME));                                                   \
    }                                                                                   \
  }

// clang-format off
XF_FIRST_FIELDS(1); XF_FIRST_FIELDS(2); XF_FIRST_FIELDS(3); XF_FIRST_FIELDS(4); XF_FIRST_FIELDS(5);
XF_FIRST_FIELDS(6); XF_FIRST_FIELDS(7); XF_FIRST_FIELDS(8); XF_FIRST_FIELDS(9); XF_FIRST_FIELDS(10);
XF_FIRST_FIELDS(11); XF_FIRST_FIELDS(12); XF_FIRST_FIELDS(13); XF_FIRST_FIELDS(14); XF_FIRST_FIELDS(15);
XF_FIRST_FIELDS(16); XF_FIRST_FIELDS(17); XF_FIRST_FIELDS(18); XF_FIRST_FIELDS(19); XF_FIRST_FIELDS(20);
XF_FIRST_FIELDS(21); XF_FIRST_FIELDS(22); XF_FIRST_FIELDS(23); XF_FIRST_FIELDS(24); XF_FIRST_FIELDS(25);
XF_FIRST_FIELDS(26); XF_FIRST_FIELDS(27); XF_FIRST_FIELDS(28); XF_FIRST_FIELDS(29); XF_FIRST_FIELDS(30);
XF_FIRST_FIELDS(31); XF_FIRST_FIELDS(32);
// clang-format on

#undef XF_FIRST_FIELDS
#undef XF_NAME
#undef XF_EMPTY
#undef XF_EACH_1
#undef XF_EACH_2
#undef XF_EACH_3
#undef XF_EACH_4
#undef XF_EACH_5
#undef XF_EACH_6
#undef XF_EACH_7
#undef XF_EACH_8
#undef XF_EACH_9
#undef XF_EACH_10
#undef XF_EACH_11
#undef XF_EACH_12
#undef XF_EACH_13
#undef XF_EACH_14
#undef XF_EACH_15
#undef XF_EACH_16
#undef XF_EACH_17
#undef XF_EACH_18
#undef XF_EACH_19
#undef XF_EACH_20
#undef XF_EACH_21
#undef XF_EACH_22
#undef XF_EACH_23
#undef XF_EACH_24
#undef XF_EACH_25
#undef XF_EACH_26
#undef XF_EACH_27
#undef XF_EACH_28
#undef XF_EACH_29
#undef XF_EACH_30
#undef XF_EACH_31
#undef XF_EACH_32

// Each of these is only ever asked whether it could initialise a field.
struct any_field {
  template <class Field>
  operator Field() const {
    std::terminate();
  }
};

struct any_reference {
  template <class Field>
  operator Field&() const& {
    std::terminate();
  }
  template <class Field>
  operator Field() const&& = delete;  // to ask about a copy is a hard error for a vector of what cannot be copied
};

struct any_union {
  template <class Field>
    requires std::is_union_v<Field>
  operator Field() const {
    std::terminate();
  }
};

template <class T>
struct any_base {
  template <class Base>
    requires std::is_base_of_v<Base, T>
  operator Base() const {
    std::terminate();
  }
};

template <class T, std::size_t Count = 1>
constexpr std::size_t count_fields_from() {
  if constexpr (Count > most_aggregate_fields) {
    return 0;
  } else if constexpr (!first_fields<Count>::template exist<T> || first_fields<Count>::template precede<T, any_union>) {
    return 0;
  } else if constexpr (first_fields<Count>::template precede<T, any_field> ||
                       first_fields<Count>::template precede<T, any_reference>) {
    return count_fields_from<T, Count + 1>();
  } else if constexpr (Count < most_aggregate_fields) {
    return first_fields<Count + 1>::template exist<T> ? count_fields_from<T, Count + 1>() : Count;
  } else {
    return Count;
  }
}

/// Zero unless `T` is an aggregate with no base and no union, whose fields all have a default.
template <class T>
constexpr std::size_t field_count() {
  if constexpr (!std::is_class_v<T> || !std::is_aggregate_v<T> || requires { std::tuple_size<T>::value; }) {
    return 0;
  } else if constexpr (requires { T{any_base<T>()}; } || requires { T{any_union()}; }) {
    return 0;
  } else {
    return count_fields_from<T>();
  }
}

}  // namespace xf::http::detail
