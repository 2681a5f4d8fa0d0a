#include "conf/src/parse.hpp"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

using json = nlohmann::json;

constexpr std::size_t deepest_nesting = 32;
constexpr std::string_view white_space = " \t\r\n";

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Columns count characters, as editors do.
std::string position_after(std::string_view before) {
  const std::string_view last_line = before.substr(before.rfind('\n') + 1);
  const auto starts_a_character = [](unsigned char code) { return (code & 0xc0) != 0x80; };
  return "line " + std::to_string(std::ranges::count(before, '\n') + 1) + ", column " +
         std::to_string(std::ranges::count_if(last_line, starts_a_character) + 1);
}

// The library's message, less its code, its position and its echo of the input, which may be of any length.
std::string reason_in(std::string_view message) {
  constexpr std::string_view start = " - ";
  const std::size_t found = message.find(start);
  if (found == std::string_view::npos) return "the number is too large";
  message.remove_prefix(found + start.size());
  return std::string(message.substr(0, message.find("; last read")));
}

// For the slips that people and their editors make, the fix says more than the grammar does.
std::string explain(std::string reason, std::string_view before, std::string_view rest) {
  const unsigned char offending = rest.empty() ? 0 : rest.front();
  if (holds(reason, "ill-formed UTF-8")) return "this is not UTF-8: save the file as UTF-8";
  if (holds(reason, "after backslash"))
    return "a backslash in a string must be doubled, or start an escape such as \\n";
  if (holds(reason, "U+000A") || holds(reason, "U+000D")) return "a string must end on its line: write a break as \\n";
  if (reason == "invalid literal") {
    if (offending == '#') return "a comment starts with // or /*";
    if (offending >= 0x80) return "only a string may hold this character: is it a curly quote or a no-break space?";
    return "expected a number, true, false or null, or a string or key in double quotes";
  }
  const bool follows_a_comma = before.substr(0, before.find_last_not_of(white_space) + 1).ends_with(',');
  if (follows_a_comma && (offending == '}' || offending == ']')) return "remove the comma before this bracket";
  return reason;
}

class tree_builder final : public json::json_sax_t {
 public:
  tree_builder(std::string_view file, std::string_view text) : file_(file), text_(text) {}

  node take() { return std::move(root_); }

  bool null() override { return add({.text = "null"}); }
  bool boolean(bool value) override { return add({.text = value ? "true" : "false"}); }
  bool number_integer(std::int64_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string& text) override { return add({node::type::number, text, value}); }
  bool string(std::string& text) override { return add({node::type::string, std::move(text)}); }
  bool binary(json::binary_t& /*unused*/) override { return false; }  // text has no such value

  bool start_object(std::size_t /*size*/) override { return open(node::type::object); }
  bool start_array(std::size_t /*size*/) override { return open(node::type::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    open_.back().next_key = name;
    if (!open_.back().keys.insert(name).second) refuse(file_, next_place(), "the key is repeated");
    return true;
  }

  bool parse_error(std::size_t read, const std::string& /*token*/, const json::exception& failure) override {
    const std::string_view before = text_.substr(0, read - 1);
    refuse(file_, position_after(before), explain(reason_in(failure.what()), before, text_.substr(before.size())));
  }

 private:
  struct container {
    node value;
    std::string next_key = {};
    std::set<std::string> keys = {};
  };

  std::string next_place() const {
    std::string place;
    for (const container& each : open_) {
      const bool is_list = each.value.kind == node::type::list;
      place = is_list ? place_of(place, each.value.children.size()) : place_of(place, each.next_key);
    }
    return place;
  }

  bool add(node value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else {
      value.key = open_.back().next_key;
      open_.back().value.children.push_back(std::move(value));
    }
    return true;
  }

  bool open(node::type kind) {
    if (open_.size() == deepest_nesting) {
      refuse(file_, shortened(next_place()), "nested more than " + std::to_string(deepest_nesting) + " deep",
             error_kind::range);
    }
    open_.push_back({.value = {.kind = kind}});
    return true;
  }

  bool close() {
    node finished = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(finished));
  }

  std::string_view file_;
  std::string_view text_;
  std::vector<container> open_;
  node root_;
};

}  // namespace

node parse(std::string_view file, std::string_view text) {
  // The library would skip the mark too, but the columns of the first line must not count it.
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  // The library takes a NUL for the end of the text, and would ignore what follows.
  if (text.find('\0') != std::string_view::npos) {
    refuse(file, "", holds_nul_bytes);
  }
  if (text.find_first_not_of(white_space) == std::string_view::npos) refuse(file, "", "the file is empty");

  tree_builder builder(file, text);
  json::sax_parse(text, &builder, json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return builder.take();
}

std::string to_text(const node& value) {
  if (value.kind == node::type::string) return json(value.text).dump();
  if (value.kind == node::type::number || value.kind == node::type::literal) return value.text;
  const bool is_list = value.kind == node::type::list;
  std::string text = is_list ? "[" : "{";
  for (const node& child : value.children) {
    if (text.size() > 1) text += ',';
    if (!is_list) text.append(json(child.key).dump()).append(":");
    text += to_text(child);
  }
  return text + (is_list ? ']' : '}');
}

bool is_utf8(std::string_view text) try { return !json(text).dump().empty(); } catch (const json::type_error&) {
  return false;
}

}  // namespace xf::conf::detail
