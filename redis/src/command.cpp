#include <xfuture/redis/command.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

#include "redis/src/access.hpp"
#include "redis/src/command_kind.hpp"

namespace xf::redis {
namespace {

using detail::command_kind;

constexpr std::size_t longest_shown_name = 32;

struct special_command {
  std::string_view name;
  command_kind kind;
  std::string_view only_with = {};
};

constexpr auto special_commands = std::to_array<special_command>({
    {"AUTH", command_kind::setting},
    {"BLMOVE", command_kind::blocking},
    {"BLMPOP", command_kind::blocking},
    {"BLPOP", command_kind::blocking},
    {"BRPOP", command_kind::blocking},
    {"BRPOPLPUSH", command_kind::blocking},
    {"BZMPOP", command_kind::blocking},
    {"BZPOPMAX", command_kind::blocking},
    {"BZPOPMIN", command_kind::blocking},
    {"CLIENT", command_kind::setting, "NO-EVICT"},
    {"CLIENT", command_kind::setting, "NO-TOUCH"},
    {"CLIENT", command_kind::unpaired, "REPLY"},
    {"CLIENT", command_kind::setting, "TRACKING"},
    {"DISCARD", command_kind::transaction},
    {"EXEC", command_kind::transaction},
    {"HELLO", command_kind::unpaired},
    {"MONITOR", command_kind::unpaired},
    {"MULTI", command_kind::transaction},
    {"PSUBSCRIBE", command_kind::subscription},
    {"PSYNC", command_kind::unpaired},
    {"PUNSUBSCRIBE", command_kind::subscription},
    {"QUIT", command_kind::setting},
    {"REPLCONF", command_kind::unpaired},
    {"RESET", command_kind::setting},
    {"SCRIPT", command_kind::unpaired, "DEBUG"},
    {"SELECT", command_kind::setting},
    {"SSUBSCRIBE", command_kind::unpaired},
    {"SUBSCRIBE", command_kind::subscription},
    {"SUNSUBSCRIBE", command_kind::unpaired},
    {"SYNC", command_kind::unpaired},
    {"UNSUBSCRIBE", command_kind::subscription},
    {"UNWATCH", command_kind::watch},
    {"WAIT", command_kind::replica_wait},
    {"WAITAOF", command_kind::replica_wait},
    {"WATCH", command_kind::watch},
    {"XREAD", command_kind::blocking, "BLOCK"},
    {"XREADGROUP", command_kind::blocking, "BLOCK"},
});

// For each first letter, the lengths of those names as bits. So most commands need no search.
constexpr std::array<std::uint64_t, 32> special_lengths = [] {
  std::array<std::uint64_t, 32> lengths{};
  for (const special_command& each : special_commands)
    lengths[each.name[0] & 31] |= std::uint64_t{1} << each.name.size();
  return lengths;
}();

// Redis compares some words only as far as a zero byte, and in either case.
bool spells(std::string_view word, std::string_view capitals) noexcept {
  if (word.size() > capitals.size() && word[capitals.size()] == '\0') word = word.substr(0, capitals.size());
  return std::ranges::equal(word, capitals,
                            [](char given, char capital) { return (given | 0x20) == (capital | 0x20); });
}

// A subcommand follows the name, and the option of a blocking command may stand anywhere.
bool has_its_word(const command& asked, const special_command& rule) {
  detail::decoder words(detail::access::wire_of(asked));
  std::size_t count = words.take_list();
  if (rule.kind != command_kind::blocking) count = std::min<std::size_t>(count, 2);
  for (; count != 0; --count) {
    if (spells(words.take_text(), rule.only_with)) return true;
  }
  return false;
}

}  // namespace

namespace detail {

// A whole command line that was given as the name could hold a secret.
std::string_view name_of(const command& asked) {
  const std::string_view name = access::name_of(asked).substr(0, longest_shown_name);
  return {name.begin(), std::ranges::find_if(name, [](char each) { return each <= ' '; })};
}

command_kind kind_of(const command& asked, std::string_view name) {
  if (name.empty() || ((special_lengths[name[0] & 31] >> name.size()) & 1) == 0) return command_kind::plain;
  for (const special_command& each : special_commands) {
    if (each.name.size() != name.size() || !spells(name, each.name)) continue;
    if (each.only_with.empty() || has_its_word(asked, each)) return each.kind;
  }
  return command_kind::plain;
}

std::optional<error> refusal_of(command_kind kind, std::string_view name, command_place place) {
  if (kind == command_kind::plain || kind == command_kind::blocking) return std::nullopt;
  const auto refuse = [&](std::string_view why) {
    return error(error_kind::argument, "Redis " + std::string(name), why);
  };
  if (kind == command_kind::transaction) return refuse("use transaction(), which sends MULTI and EXEC itself");
  if (kind == command_kind::subscription) return refuse("use a redis::subscriber");
  if (kind == command_kind::unpaired)
    return refuse("it would change how Redis replies, which this client cannot follow");
  if (place == command_place::connection) return std::nullopt;
  return refuse("it is about one connection: call it on one that connect() gives");
}

}  // namespace detail
}  // namespace xf::redis
