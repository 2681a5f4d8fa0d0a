#pragma once

#include <cstddef>
#include <type_traits>

// C++20 has no structured binding of a pack, so each number of fields needs a function of its own.
namespace xf::reflect::detail {

template <std::size_t Count>
using count_of = std::integral_constant<std::size_t, Count>;

template <class T, class F>
constexpr auto bind_fields(T& /*object*/, count_of<0> /*count*/, F use) {
  return use();
}

#define XFUTURE_BIND_FIELDS(count, ...)                             \
  template <class T, class F>                                       \
  constexpr auto bind_fields(T& object, count_of<(count)>, F use) { \
    auto& [__VA_ARGS__] = object;                                   \
    return use(__VA_ARGS__);                                        \
  }

XFUTURE_BIND_FIELDS(1, a0)
XFUTURE_BIND_FIELDS(2, a0, a1)
XFUTURE_BIND_FIELDS(3, a0, a1, a2)
XFUTURE_BIND_FIELDS(4, a0, a1, a2, a3)
XFUTURE_BIND_FIELDS(5, a0, a1, a2, a3, a4)
XFUTURE_BIND_FIELDS(6, a0, a1, a2, a3, a4, a5)
XFUTURE_BIND_FIELDS(7, a0, a1, a2, a3, a4, a5, a6)
XFUTURE_BIND_FIELDS(8, a0, a1, a2, a3, a4, a5, a6, a7)
XFUTURE_BIND_FIELDS(9, a0, a1, a2, a3, a4, a5, a6, a7, b0)
XFUTURE_BIND_FIELDS(10, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1)
XFUTURE_BIND_FIELDS(11, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2)
XFUTURE_BIND_FIELDS(12, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3)
XFUTURE_BIND_FIELDS(13, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4)
XFUTURE_BIND_FIELDS(14, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5)
XFUTURE_BIND_FIELDS(15, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6)
XFUTURE_BIND_FIELDS(16, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7)
XFUTURE_BIND_FIELDS(17, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0)
XFUTURE_BIND_FIELDS(18, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1)
XFUTURE_BIND_FIELDS(19, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2)
XFUTURE_BIND_FIELDS(20, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3)
XFUTURE_BIND_FIELDS(21, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4)
XFUTURE_BIND_FIELDS(22, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5)
XFUTURE_BIND_FIELDS(23, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6)
XFUTURE_BIND_FIELDS(24, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7)
XFUTURE_BIND_FIELDS(25, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0)
XFUTURE_BIND_FIELDS(26, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1)
XFUTURE_BIND_FIELDS(27, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2)
XFUTURE_BIND_FIELDS(28, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3)
XFUTURE_BIND_FIELDS(29, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4)
XFUTURE_BIND_FIELDS(30, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5)
XFUTURE_BIND_FIELDS(31, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6)
XFUTURE_BIND_FIELDS(32, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7)
XFUTURE_BIND_FIELDS(33, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0)
XFUTURE_BIND_FIELDS(34, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1)
XFUTURE_BIND_FIELDS(35, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2)
XFUTURE_BIND_FIELDS(36, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3)
XFUTURE_BIND_FIELDS(37, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4)
XFUTURE_BIND_FIELDS(38, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5)
XFUTURE_BIND_FIELDS(39, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6)
XFUTURE_BIND_FIELDS(40, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7)
XFUTURE_BIND_FIELDS(41, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0)
XFUTURE_BIND_FIELDS(42, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1)
XFUTURE_BIND_FIELDS(43, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2)
XFUTURE_BIND_FIELDS(44, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3)
XFUTURE_BIND_FIELDS(45, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4)
XFUTURE_BIND_FIELDS(46, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5)
XFUTURE_BIND_FIELDS(47, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6)
XFUTURE_BIND_FIELDS(48, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7)
XFUTURE_BIND_FIELDS(49, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0)
XFUTURE_BIND_FIELDS(50, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1)
XFUTURE_BIND_FIELDS(51, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2)
XFUTURE_BIND_FIELDS(52, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3)
XFUTURE_BIND_FIELDS(53, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4)
XFUTURE_BIND_FIELDS(54, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5)
XFUTURE_BIND_FIELDS(55, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6)
XFUTURE_BIND_FIELDS(56, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7)
XFUTURE_BIND_FIELDS(57, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0)
XFUTURE_BIND_FIELDS(58, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1)
XFUTURE_BIND_FIELDS(59, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2)
XFUTURE_BIND_FIELDS(60, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3)
XFUTURE_BIND_FIELDS(61, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4)
XFUTURE_BIND_FIELDS(62, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5)
XFUTURE_BIND_FIELDS(63, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6)
XFUTURE_BIND_FIELDS(64, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
                    d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0,
                    g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7)

#undef XFUTURE_BIND_FIELDS

}  // namespace xf::reflect::detail
