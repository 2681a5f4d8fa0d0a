#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// A type as a table. The code that reads, writes and documents values walks these, and so is no template.
namespace xf::api::detail {

enum class kind : std::uint8_t {
  unusable,
  null,
  boolean,
  signed_integer,
  unsigned_integer,
  real,
  string,
  enumeration,
  time,
  date,
  object,
  array,
  map,
  nullable,
  variant,
  converted,  ///< by a codec
  raw,        ///< any JSON, as text
  tree,       ///< any JSON, as nlohmann/json holds it
};

/// One bit for each type of JSON value.
enum json_types : std::uint8_t {
  json_null = 1,
  json_boolean = 2,
  json_number = 4,
  json_string = 8,
  json_array = 16,
  json_object = 32,
  json_any = 63,
};

/// Of a hash table. A client that chose keys which collide could otherwise make each look-up walk them all.
inline constexpr std::size_t most_keys_in_a_bucket = 256;

struct shape;
/// A function, since a type may hold itself.
using shape_ref = const shape& (*)();

/// A field, an alternative, or what a container holds.
struct part {
  shape_ref type;
  bool may_be_absent = false;
};

/// Which part of a value is meant: an item's or an alternative's number, or a map's key.
struct position {
  std::size_t index = 0;
  std::string_view key = {};
};

/// A callable that is borrowed for the length of a call.
template <class Signature>
class callback;
template <class R, class... Args>
class callback<R(Args...)> {
 public:
  template <class F>
  callback(const F& callable) noexcept
      : callable_(&callable),
        call_([](const void* kept, Args... args) -> R { return (*static_cast<const F*>(kept))(args...); }) {}

  R operator()(Args... args) const { return call_(callable_, args...); }

 private:
  const void* callable_;
  R (*call_)(const void*, Args...);
};

/// Reads into a fresh part, and says whether that was free of faults.
using part_reader = callback<bool(void* part)>;
using part_writer = callback<void(position at, const void* part)>;

/// A number, a string, an enum or a time is at the address of its value, in `size` bytes.
struct shape {
  kind is = kind::unusable;
  std::uint8_t accepts = 0;  ///< `json_types`
  std::size_t size = 0;
  std::string_view name = {};  ///< of a struct or an enum, as C++ spells it unless `describe` gives one
  std::string_view description = {};
  std::string_view format = {};

  /// Of an integer, or of the length of a string or an array.
  bool is_bounded = false;
  std::int64_t least = 0;
  std::uint64_t most = 0;
  double least_real = 0;
  double most_real = 0;
  std::int64_t ticks_in_a_second = 0;
  bool is_set = false;
  bool is_pointer = false;
  bool is_file = false;  ///< a string that is the content of an `api::file`

  /// Of fields or enumerators.
  std::span<const std::string_view> names = {};
  std::span<const std::string_view> descriptions = {};
  std::span<const part> parts = {};
  const void* enumerators = nullptr;

  /// Of a struct: where its fields are, its `validate()`, and a value as its initialisers make it.
  const std::size_t* (*offsets)(const void* self) = nullptr;
  void (*validate)(void* self) = nullptr;
  void (*show_default)(part_writer write) = nullptr;

  /// Of the kinds from `array` on. `put` makes a part and has it read. It gives false if a set has that item already.
  void (*clear)(void* self) = nullptr;
  bool (*put)(void* self, position at, part_reader read) = nullptr;
  void (*each)(const void* self, part_writer write) = nullptr;
  /// Of a hash table: whether `key` would go into a full bucket or, if it is null, whether any bucket is too full.
  bool (*is_crowded)(const void* self, const void* key) = nullptr;

  const shape& inner() const { return parts.front().type(); }
};

}  // namespace xf::api::detail
