#include "api/src/json/reader.hpp"

#include <algorithm>
#include <vector>

#include <xfuture/http/parsing.hpp>

#include "api/src/json/scalars.hpp"
#include "api/src/json/tokens.hpp"

namespace xf::api::detail {
namespace {

// Estimates of the memory that a value takes, with what the system's allocator adds.
constexpr std::size_t size_of_a_block = 24;
constexpr std::size_t size_of_a_node = 64;
constexpr std::size_t longest_inline_string = 15;
constexpr std::size_t copies_while_growing = 3;
constexpr std::size_t size_of_a_noted_key = copies_while_growing * sizeof(std::string_view);
constexpr std::size_t size_of_a_tree_value = 128;
constexpr std::size_t copies_of_a_tree_text = 6;  // ours, the tree's, and those in its lexer's growing buffers
constexpr std::size_t claim_step = std::size_t{16} * 1024;
constexpr std::size_t values_between_looks_at_the_token = 4096;

/// Counts what a value takes as it is built, within the limit and the claim.
class value_meter {
 public:
  value_meter(const json_reading& how, std::size_t for_the_parser) : how_(how), for_the_parser_(for_the_parser) {
    if (how.claim != nullptr) how.claim->resize(for_the_parser);
  }

  void add(std::size_t size) {
    held_ += size;
    if (held_ > granted_) ask_for_more();
  }
  void add_string(std::size_t size) {
    if (size > longest_inline_string) add(size + size_of_a_block);
  }
  void remove(std::size_t size) noexcept { held_ -= size; }
  /// The parser has gone.
  void settle() const {
    if (how_.claim != nullptr) how_.claim->resize(held_);
  }

 private:
  void ask_for_more() {
    const std::size_t limit = how_.options.max_parsed;
    if (held_ > limit)
      throw unreadable_json{413, "would take more than " + std::to_string(limit) + " bytes once parsed"};
    granted_ = std::min(limit, held_ + claim_step);
    if (how_.claim != nullptr && held_ > claim_step) how_.claim->resize(for_the_parser_ + granted_);
  }

  const json_reading& how_;
  const std::size_t for_the_parser_;
  std::size_t held_ = 0;
  std::size_t granted_ = 0;
};

/// Walks a text and a shape together. It visits every value, also one that it has no use for, so that all is checked.
class value_reader {
 public:
  value_reader(json_tokens& tokens, const json_reading& how, value_meter& meter) noexcept
      : tokens_(tokens), how_(how), faults_(how.faults), meter_(meter) {}

  /// Whether the value is free of faults.
  bool read(const shape& type, void* target, json_value& value, const place* where) {
    const std::size_t before = faults_.count();
    const json_types sent = visit(value);
    if (faults_.has_overflowed()) {
      pass_over(value, where);
      return false;
    }
    if ((type.accepts & sent) == 0) {
      faults_.add(where, expectation_of(type));
      pass_over(value, where);
    } else if (type.is < kind::object) {
      read_scalar(type, target, value, where);
    } else if (type.is == kind::object) {
      read_fields(type, target, value, where);
    } else if (type.is == kind::array) {
      read_items(type, target, value, where);
    } else if (type.is == kind::map) {
      read_entries(type, target, value, where);
    } else if (type.is == kind::raw || type.is == kind::tree) {
      read_any(type, target, value, where);
    } else {
      read_inner(type, target, value, sent, where);
    }
    return faults_.count() == before;
  }

 private:
  json_types visit(json_value& value) {
    if (++visits_ % values_between_looks_at_the_token == 0 && how_.stop.requested()) xf::error::cancelled().raise();
    return tokens_.type_of(value);
  }

  void descend() {
    const std::size_t limit = std::min(how_.options.max_depth, deepest_json);
    if (++depth_ > limit) throw unreadable_json{400, "is nested more than " + std::to_string(limit) + " deep"};
  }

  void note_key(std::string_view key) {
    meter_.add(size_of_a_noted_key);
    keys_.push_back(key);
  }

  /// Ends an object, whose keys were noted from `first` on.
  void refuse_repeats(std::size_t first, const place* where) {
    --depth_;
    const auto start = keys_.begin() + static_cast<std::ptrdiff_t>(first);
    if (start == keys_.end()) return;
    std::sort(start, keys_.end());
    for (auto at = start; (at = std::adjacent_find(at, keys_.end())) != keys_.end();) {
      const place repeated{where, *at};
      faults_.add(&repeated, "is repeated");
      at = std::upper_bound(at, keys_.end(), *at);
    }
    meter_.remove(size_of_a_noted_key * (keys_.size() - first));
    keys_.resize(first);
  }

  void read_scalar(const shape& type, void* target, json_value& value, const place* where) {
    if (type.accepts == json_string) {
      const std::string_view content = tokens_.string_of(value);
      if (type.is == kind::string) meter_.add_string(content.size());
      return report(read_string(type, content, target), where);
    }
    const std::string_view atom = tokens_.atom_of(value);
    if (type.is == kind::boolean) as<bool>(target) = atom.front() == 't';
    if (type.accepts == json_number) report(read_number(type, atom, target), where);
  }

  void report(std::string&& problem, const place* where) {
    if (!problem.empty()) faults_.add(where, std::move(problem));
  }

  static std::size_t find_field(const shape& type, std::string_view key, std::size_t likely) noexcept {
    if (likely < type.names.size() && type.names[likely] == key) return likely;
    return static_cast<std::size_t>(std::ranges::find(type.names, key) - type.names.begin());
  }

  void read_fields(const shape& type, void* target, json_value& value, const place* where) {
    descend();
    const std::size_t before = faults_.count();
    const std::size_t first_key = keys_.size();
    const std::size_t* const offsets = type.offsets(target);
    std::uint64_t seen = 0;
    std::size_t likely = 0;
    place here{where};
    json_value member;
    for (json_tokens::members all(tokens_, value); all.next(here.key, member);) {
      const std::size_t index = find_field(type, here.key, likely);
      if (index == type.names.size()) {
        if (how_.options.refuse_unknown_keys) faults_.add(&here, "is not known");
        note_key(here.key);
        pass_over(member, &here);
      } else if (((seen >> index) & 1) != 0) {
        faults_.add(&here, "is repeated");
        pass_over(member, &here);
      } else {
        seen |= std::uint64_t{1} << index;
        likely = index + 1;
        read(type.parts[index].type(), static_cast<char*>(target) + offsets[index], member, &here);
      }
    }
    refuse_repeats(first_key, where);
    for (std::size_t index = 0; index < type.parts.size(); ++index) {
      here.key = type.names[index];
      if (((seen >> index) & 1) == 0 && !type.parts[index].may_be_absent) faults_.add(&here, "is required");
    }
    if (type.validate != nullptr && faults_.count() == before) faults_.guard(where, [&] { type.validate(target); });
  }

  void read_items(const shape& type, void* target, json_value& value, const place* where) {
    descend();
    const shape& item_type = type.inner();
    if (type.clear != nullptr) type.clear(target);
    place here{where, {}, 0};
    json_value item;
    bool is_crowded = false;
    const auto read_item = [&](void* fresh) {
      if (!read(item_type, fresh, item, &here)) return false;
      is_crowded = faults_.add_if_crowded(where, type, target, fresh);
      return !is_crowded;
    };
    for (json_tokens::items all(tokens_, value); all.next(item); ++here.index) {
      if (is_crowded || faults_.has_overflowed() || (type.is_bounded && here.index >= type.most)) {
        pass_over(item, &here);
        continue;
      }
      if (here.index == 0) meter_.add(size_of_a_block);
      meter_.add(type.is_set ? size_of_a_node + item_type.size : copies_while_growing * item_type.size);
      if (!type.put(target, {here.index}, read_item)) faults_.add(&here, "is repeated");
    }
    if (!is_crowded) faults_.add_if_crowded(where, type, target, nullptr);
    if (!type.is_set && !faults_.has_overflowed() && !type.is_bounded) meter_.remove(here.index * item_type.size);
    if (type.is_bounded && here.index != type.most) faults_.add(where, "must have " + most_of(type) + " items");
    --depth_;
  }

  void read_entries(const shape& type, void* target, json_value& value, const place* where) {
    descend();
    const shape& entry_type = type.inner();
    const std::size_t first_key = keys_.size();
    type.clear(target);
    place here{where};
    json_value member;
    bool is_crowded = false;
    for (json_tokens::members all(tokens_, value); all.next(here.key, member);) {
      note_key(here.key);
      if (type.is_crowded != nullptr && !is_crowded) {
        const std::string key(here.key);
        is_crowded = faults_.add_if_crowded(where, type, target, &key);
      }
      if (is_crowded) {
        pass_over(member, &here);
        continue;
      }
      meter_.add(size_of_a_node + sizeof(std::string) + entry_type.size);
      meter_.add_string(here.key.size());
      type.put(target, {0, here.key}, [&](void* fresh) { return read(entry_type, fresh, member, &here); });
    }
    if (!is_crowded) faults_.add_if_crowded(where, type, target, nullptr);
    refuse_repeats(first_key, where);
  }

  /// For an optional, a variant or a codec.
  void read_inner(const shape& type, void* target, json_value& value, json_types sent, const place* where) {
    if (type.is == kind::nullable && sent == json_null && type.inner().is != kind::nullable) {
      tokens_.atom_of(value);
      return type.clear(target);
    }
    std::size_t index = 0;
    while ((type.parts[index].type().accepts & sent) == 0) ++index;
    const shape& inner = type.parts[index].type();
    if (type.is_pointer) meter_.add(inner.size + size_of_a_node);
    faults_.guard(where,
                  [&] { type.put(target, {index}, [&](void* fresh) { return read(inner, fresh, value, where); }); });
  }

  void read_any(const shape& type, void* target, json_value& value, const place* where) {
    const std::size_t before = faults_.count();
    is_in_a_tree_ = type.is == kind::tree;
    const std::string_view json = tokens_.text_of(value, [&] { pass_over(value, where); });
    is_in_a_tree_ = false;
    if (faults_.count() != before) return;
    meter_.add_string(json.size());
    if (type.is == kind::raw) {
      as<raw_json>(target).text = json;
      return;
    }
    meter_.add(copies_of_a_tree_text * json.size());
    type.put(target, {}, [&](void* fresh) {
      as<std::string>(fresh) = json;
      return true;
    });
    meter_.remove(copies_of_a_tree_text * json.size());
  }

  // nlohmann/json keeps an integer of up to 64 bits, and any other number as a double.
  void check_for_a_tree(std::string_view number, const place* where) {
    std::uint64_t unused = 0;
    const shape& integer_type = number.starts_with('-') ? shape_of<std::int64_t>() : shape_of<std::uint64_t>();
    if (read_number(integer_type, number, &unused).empty()) return;
    report(read_number(shape_of<double>(), number, &unused), where);
  }

  void pass_over(json_value& value, const place* where) {
    const json_types sent = visit(value);
    if (is_in_a_tree_) meter_.add(size_of_a_tree_value);
    json_value inside;
    if (sent == json_object) {
      descend();
      const std::size_t first_key = keys_.size();
      place here{where};
      for (json_tokens::members all(tokens_, value); all.next(here.key, inside);) {
        note_key(here.key);
        pass_over(inside, &here);
      }
      refuse_repeats(first_key, where);
    } else if (sent == json_array) {
      descend();
      place here{where, {}, 0};
      for (json_tokens::items all(tokens_, value); all.next(inside); ++here.index) pass_over(inside, &here);
      --depth_;
    } else if (sent == json_string) {
      tokens_.string_of(value);
    } else {
      const std::string_view atom = tokens_.atom_of(value);
      if (is_in_a_tree_ && sent == json_number) check_for_a_tree(atom, where);
    }
  }

  json_tokens& tokens_;
  const json_reading& how_;
  fault_list& faults_;
  value_meter& meter_;
  std::vector<std::string_view> keys_;  // of the open objects, apart from those of fields
  std::size_t depth_ = 0;
  std::size_t visits_ = 0;
  bool is_in_a_tree_ = false;
};

}  // namespace

void read_json(const shape& type, void* value, std::string_view json, const json_reading& how) {
  value_meter meter(how, json_tokens::memory_for(json.size()));
  {
    json_tokens tokens(json);
    value_reader reader(tokens, how, meter);
    tokens.read_whole([&](json_value& whole) { reader.read(type, value, whole, nullptr); });
  }
  meter.settle();
}

void read_json(const shape& type, void* value, std::string_view json, const json_options& options) {
  fault_list faults;
  try {
    read_json(type, value, json, json_reading{options, faults});
  } catch (unreadable_json& refusal) {
    faults = {};
    faults.add(nullptr, std::move(refusal.problem));
  }
  if (faults.count() != 0) faults.refuse_text();
}

}  // namespace xf::api::detail
