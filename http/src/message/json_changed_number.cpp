#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <span>

#include "http/src/message/json_faults.hpp"

// A value is a suspect if the converted object holds what a cast would make of it. Mostly none is. Otherwise that may
// be chance, so the suspects are replaced with probes, whose casts then show in the object or do not.
namespace xf::http::detail {
namespace {

using number_list = std::vector<long double>;

// Up to here, a double holds each integer.
constexpr long double exact_in_double = 0x1p53L;
// Two small numbers that every type holds. Probes are made from one, and then from the other.
constexpr int first_seed = 61;
constexpr int second_seed = 93;

long double value_of(const nlohmann::json& leaf) { return leaf.get<long double>(); }

bool is_whole(const nlohmann::json& leaf) {
  if (!leaf.is_number_float()) return leaf.is_number();
  return std::abs(value_of(leaf)) < exact_in_double && std::trunc(value_of(leaf)) == value_of(leaf);
}

nlohmann::json as_json(long double number) {
  if (std::trunc(number) != number || number < -0x1p63L || number >= 0x1p64L) return static_cast<double>(number);
  if (number < 0) return static_cast<std::int64_t>(number);
  return static_cast<std::uint64_t>(number);
}

std::uint64_t bits_of(const nlohmann::json& whole) { return whole.get<std::uint64_t>(); }

template <class... Integers>
void add_wrapped(const nlohmann::json& whole, number_list& casts) {
  for (const long double cast : {static_cast<long double>(static_cast<Integers>(bits_of(whole)))...}) {
    if (cast != value_of(whole)) casts.push_back(cast);
  }
}

void add_wrapped_casts(const nlohmann::json& whole, number_list& casts) {
  add_wrapped<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
              std::uint64_t>(whole, casts);
}

// A fraction gets the nearest that the type has. An integer must be exact, or be how that nearest one is written.
template <class Float>
void add_rounded_cast(const nlohmann::json& leaf, number_list& casts) {
  const long double sent = value_of(leaf);
  const auto kept = static_cast<Float>(sent);
  if (kept == sent || (leaf.is_number_float() && std::isfinite(kept) && kept != 0)) return;
  std::array<char, 32> text{};
  char* const end = std::to_chars(text.data(), text.data() + text.size(), kept, std::chars_format::scientific).ptr;
  long double written = 0;
  std::from_chars(text.data(), end, written);
  if (written != sent) casts.push_back(kept);
}

/// One way in which a cast changes a value.
struct cast_kind {
  std::string_view problem;
  bool (*applies)(const nlohmann::json& leaf);
  void (*add_casts)(const nlohmann::json& leaf, number_list& casts);
  /// A value that the same types would change. No probe is another's cast, so many can be tried at once.
  nlohmann::json (*probe)(const nlohmann::json& leaf, int seed);
};

constexpr std::string_view out_of_its_range = "the number is out of its field's range";
constexpr std::string_view too_precise = "the number is too large, too small or too precise for its field";

constexpr std::array<cast_kind, 4> casts_to_integers = {{
    {"type must be number, but is boolean", [](const nlohmann::json& leaf) { return leaf.is_boolean(); },
     [](const nlohmann::json& leaf, number_list& casts) { casts.push_back(value_of(leaf)); },
     [](const nlohmann::json& /*leaf*/, int seed) { return nlohmann::json(seed == first_seed); }},
    {"the number is not an integer that its field can hold",
     [](const nlohmann::json& leaf) { return leaf.is_number() && !is_whole(leaf); },
     [](const nlohmann::json& leaf, number_list& casts) { casts.push_back(std::trunc(value_of(leaf))); },
     [](const nlohmann::json& /*leaf*/, int seed) { return nlohmann::json(seed + 0.75); }},
    {out_of_its_range, [](const nlohmann::json& leaf) { return leaf.is_number_integer() && value_of(leaf) > 127; },
     add_wrapped_casts,
     [](const nlohmann::json& leaf, int seed) { return nlohmann::json(std::bit_floor(bits_of(leaf)) + seed); }},
    {out_of_its_range, [](const nlohmann::json& leaf) { return leaf.is_number_integer() && value_of(leaf) < 0; },
     add_wrapped_casts,
     [](const nlohmann::json& leaf, int seed) {
       const std::uint64_t size = std::bit_ceil(std::max<std::uint64_t>(0 - bits_of(leaf), 128));
       return nlohmann::json(static_cast<std::int64_t>(seed - size));
     }},
}};

// These probes are integers that no float, and no double, holds.
constexpr std::array<cast_kind, 2> casts_to_floats = {{
    {too_precise, [](const nlohmann::json& leaf) { return leaf.is_number(); }, add_rounded_cast<float>,
     [](const nlohmann::json& /*leaf*/, int seed) { return nlohmann::json((std::uint64_t{1} << 24) + seed); }},
    {too_precise, [](const nlohmann::json& leaf) { return leaf.is_number_integer(); }, add_rounded_cast<double>,
     [](const nlohmann::json& /*leaf*/, int seed) { return nlohmann::json((std::uint64_t{1} << 53) + seed); }},
}};

std::optional<number_list> sorted_numbers(json_trials& trials) {
  std::optional<number_list> numbers = trials.numbers();
  if (numbers) std::ranges::sort(*numbers);
  return numbers;
}

class cast_search {
 public:
  /// `held` is what the document converts to, sorted.
  cast_search(json_trials& trials, const cast_kind& kind, const number_list& held) noexcept
      : trials_(trials), kind_(kind), held_(held) {}

  std::optional<json_loss> run() {
    std::vector<suspect> suspects = find_suspects();
    while (!suspects.empty()) {
      const verdict of_all = probe(suspects);
      if (of_all == verdict::kept) break;
      const suspect likeliest = narrow_down(suspects);
      if (probe({&likeliest, 1}) == verdict::kept) {
        if (of_all == verdict::cast && trials_.are_spent()) return json_loss{nullptr, kind_.problem};
      } else if (converts_as_its_cast(*likeliest.value)) {
        return json_loss{likeliest.value, kind_.problem};
      }
      if (trials_.are_spent()) break;
      // The program's own code reads that field, and checks it or makes something else of it.
      clear(suspects, likeliest.field);
    }
    return std::nullopt;
  }

 private:
  struct suspect {
    nlohmann::json* value;
    json_field field;
    std::size_t rank;  // the lower, the likelier
  };
  enum class verdict : std::uint8_t { kept, cast, unclear };

  // The entries of a map are fields of their own, and could use up the trials. So those like this one go last.
  static void clear(std::vector<suspect>& suspects, json_field field) {
    std::erase_if(suspects, [&](const suspect& each) { return each.field == field; });
    for (suspect& each : suspects) {
      if (each.field.key == field.key || each.field.parent == field.parent) ++each.rank;
    }
    std::ranges::sort(suspects, {}, &suspect::rank);
  }

  bool is_held(long double number) const { return std::ranges::binary_search(held_, number); }

  // The likeliest come first: those that the object does not also hold as they are.
  std::vector<suspect> find_suspects() const {
    std::vector<suspect> found;
    number_list casts;
    for_each_leaf(trials_.document, [&](nlohmann::json& leaf, json_field field) {
      casts.clear();
      if (kind_.applies(leaf)) kind_.add_casts(leaf, casts);
      if (std::ranges::any_of(casts, [this](long double cast) { return is_held(cast); }))
        found.push_back({&leaf, field, is_held(value_of(leaf)) ? 1U : 0U});
    });
    std::ranges::partition(found, [](const suspect& each) { return each.rank == 0; });
    return found;
  }

  // The second round tells the probes' casts from numbers that the object holds anyway.
  verdict probe(std::span<const suspect> group) {
    number_list casts;
    for (const suspect& each : group) {
      const std::size_t known = casts.size();
      kind_.add_casts(kind_.probe(*each.value, first_seed), casts);
      const auto repeats = std::remove_if(casts.begin() + known, casts.end(), [&](long double cast) {
        return std::find(casts.begin(), casts.begin() + known, cast) != casts.begin() + known;
      });
      casts.erase(repeats, casts.end());
    }
    bool has_merged = false;  // as a set does with a cast that it holds already, which then does not show
    const auto count_casts = [&](int seed) -> std::optional<std::ptrdiff_t> {
      json_changes probes;
      for (const suspect& each : group) probes.set(*each.value, kind_.probe(*each.value, seed));
      const std::optional<number_list> numbers = trials_.numbers();
      if (!numbers) return std::nullopt;
      has_merged = has_merged || numbers->size() != held_.size();
      return std::ranges::count_if(*numbers, [&](long double each) { return std::ranges::count(casts, each) != 0; });
    };
    const std::optional<std::ptrdiff_t> shown = count_casts(first_seed);
    if (shown == 0) return verdict::kept;
    const std::optional<std::ptrdiff_t> anyway = shown ? count_casts(second_seed) : std::nullopt;
    if (anyway && *shown > *anyway) return verdict::cast;
    return anyway && !has_merged ? verdict::kept : verdict::unclear;
  }

  suspect narrow_down(std::span<const suspect> group) {
    for (std::size_t tried = 1; group.size() > 1 && !trials_.are_spent(); tried = group.size() / 2) {
      group = probe(group.first(tried)) == verdict::kept ? group.subspan(tried) : group.first(tried);
    }
    return group.front();
  }

  // An object that differs each time, as one with the time of day does, can only be judged by the probe.
  bool converts_as_its_cast(nlohmann::json& value) {
    number_list casts;
    kind_.add_casts(value, casts);
    casts.erase(std::ranges::unique(casts).begin(), casts.end());
    return std::ranges::any_of(casts, [&](long double cast) {
      if (!is_held(cast)) return false;
      const json_changes replaced(value, as_json(cast));
      const std::optional<number_list> numbers = sorted_numbers(trials_);
      return numbers && (numbers == held_ || numbers != sorted_numbers(trials_));
    });
  }

  json_trials& trials_;
  const cast_kind& kind_;
  const number_list& held_;
};

std::optional<json_loss> find_cast(json_trials& trials, std::span<const cast_kind> kinds, const number_list& held) {
  for (const cast_kind& kind : kinds) {
    if (std::optional<json_loss> loss = cast_search(trials, kind, held).run()) return loss;
  }
  return std::nullopt;
}

// To cast a double to an integer that cannot hold it is undefined, so until each is known to be safe it is replaced:
// by the same number as an integer, or by another fraction.
void replace_unsafe_doubles(nlohmann::json& document, json_changes& changes, bool also_fractions) {
  for_each_leaf(document, [&](nlohmann::json& leaf, json_field /*field*/) {
    if (!leaf.is_number_float() || (value_of(leaf) > -1 && value_of(leaf) < 128)) return;
    if (is_whole(leaf)) {
      changes.set(leaf, as_json(value_of(leaf)));
    } else if (also_fractions) {
      changes.set(leaf, 1.5);
    }
  });
}

}  // namespace

std::optional<json_loss> find_changed_number(json_trials& trials) {
  json_changes safe;
  replace_unsafe_doubles(trials.document, safe, true);
  std::optional<number_list> held = sorted_numbers(trials);
  if (!held && !safe.empty()) {
    try {
      trials.target.convert(trials.document);
    } catch (const nlohmann::json::exception& mismatch) {
      // A wrong type or a missing key is no fault of the replacements, and is looked for with them in place.
      if (mismatch.id / 100 == 3 || mismatch.id == 403) safe.keep();
      if (safe.empty()) throw;
    } catch (...) {  // NOLINT(bugprone-empty-catch): the program's own check may have refused a replacement
    }
    safe.undo();
    replace_unsafe_doubles(trials.document, safe, false);
    held = sorted_numbers(trials);
  }
  if (!held) return std::nullopt;
  if (std::optional<json_loss> loss = find_cast(trials, casts_to_integers, *held)) return loss;
  if (!safe.empty()) {
    safe.undo();
    held = sorted_numbers(trials);
  }
  return held ? find_cast(trials, casts_to_floats, *held) : std::nullopt;
}

}  // namespace xf::http::detail
