#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <xfuture/api/json.hpp>

// A type with most kinds of field, which the property tests and the fuzzer share.
namespace samples {

enum class colour : std::uint8_t { red, green, dark_blue };

struct sample {
  std::int64_t id = 0;
  std::optional<std::uint8_t> small;
  std::optional<double> real;
  std::optional<bool> flag;
  std::optional<std::string> note;
  std::optional<xf::api::text<1, 3>> code;
  std::optional<colour> shade;
  std::optional<std::chrono::sys_time<std::chrono::nanoseconds>> at;
  std::optional<std::map<std::string, float>> weights;
  std::optional<std::variant<std::uint64_t, std::string>> either;
  std::optional<std::vector<sample>> children;

  // Clang 19 crashes on a defaulted comparison that recurses.
  bool operator==(const sample& other) const {
    return id == other.id && small == other.small && real == other.real && flag == other.flag && note == other.note &&
           code == other.code && shade == other.shade && at == other.at && weights == other.weights &&
           either == other.either && children == other.children;
  }
};

}  // namespace samples
