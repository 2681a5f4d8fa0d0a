#include <xfuture/core/reflect.hpp>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"

namespace reflected {
namespace {

namespace reflect = xf::reflect;

struct point {
  int x, y;
};
struct no_default {
  explicit no_default(int /*value*/) {}
};
struct mixed {
  point first;
  std::optional<point> maybe;
  std::vector<mixed> children;
  std::unique_ptr<mixed> next;
  std::map<std::string, int> counts;
  std::string größe = "large";  // NOLINT(readability-identifier-naming)
  std::array<int, 3> triple;
};
struct demanding {
  int before;
  no_default needed;
};
struct empty {};
struct derived : point {
  int z;
};
struct with_array {
  int size;
  char letters[4];
};
struct widest {
  char a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7, d0, d1, d2, d3,
      d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0, g1, g2, g3, g4, g5, g6, g7,
      h0, h1, h2, h3, h4, h5, h6, h7;
};
struct too_wide {
  char a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7, d0, d1, d2, d3,
      d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0, g1, g2, g3, g4, g5, g6, g7,
      h0, h1, h2, h3, h4, h5, h6, h7, one_more;
};
struct renamed {
  int kind;
  int count;
};

enum class level : signed char { lowest = -128, none = 0, highest = 127 };
enum unscoped { red, green, blue2 };
enum class far { near = 1, away = 100'000 };

}  // namespace
}  // namespace reflected

template <>
struct xf::reflect::describe<reflected::renamed> {
  static constexpr field fields[] = {{.member = "kind", .name = "class"}, {.member = "count", .description = "many"}};
};
template <>
struct xf::reflect::describe<reflected::far> {
  static constexpr std::array values = {reflected::far::near, reflected::far::away};
  static constexpr field fields[] = {{.member = "away", .name = "far-away"}};
};

namespace reflected {
namespace {

template <class T>
std::string names_of() {
  std::string joined;
  for (const std::string_view name : reflect::field_names<T>) joined.append(name).append(" ");
  return joined;
}

static_assert(reflect::field_count<empty> == 0 && reflect::field_count<widest> == 64);
static_assert(reflect::field_names<widest>[63] == "h7");
static_assert(std::is_same_v<reflect::field_type<mixed, 2>, std::vector<mixed>>);
static_assert(!reflect::aggregate<too_wide> && !reflect::aggregate<derived> && !reflect::aggregate<std::string>);
static_assert(!reflect::aggregate<int> && !reflect::aggregate<std::array<int, 2>>);
#ifdef __cpp_aggregate_paren_init
static_assert(!reflect::aggregate<with_array>);
#endif

TEST_CASE("an aggregate's fields have their declared names") {
  struct local {
    std::string only;
  };
  CHECK(names_of<mixed>() == "first maybe children next counts größe triple ");
  CHECK(names_of<demanding>() == "before needed ");
  CHECK(names_of<local>() == "only ");
  CHECK(names_of<empty>().empty());
  CHECK(reflect::type_name<point>.ends_with("::point"));
}

TEST_CASE("a field is reached by its position") {
  mixed value{};
  CHECK(reflect::addresses(value)[0] == &value.first);
  CHECK(reflect::addresses(std::as_const(value))[5] == &value.größe);
  CHECK(reflect::addresses(value)[4] == &value.counts);
}

TEST_CASE("a trait renames and describes fields") {
  CHECK(names_of<renamed>() == "class count ");
  CHECK(reflect::field_descriptions<renamed>[0].empty());
  CHECK(reflect::field_descriptions<renamed>[1] == "many");
}

TEST_CASE("enumerators go to their names and back") {
  CHECK(names_of<level>() == "lowest none highest ");
  CHECK(names_of<unscoped>() == "red green blue2 ");
  CHECK(reflect::name_of(far::away) == "far-away");
  CHECK(reflect::name_of(static_cast<level>(5)).empty());
  CHECK(reflect::value_of<level>("lowest") == level::lowest);
  CHECK_FALSE(reflect::value_of<far>("away"));
}

}  // namespace
}  // namespace reflected
