#include "api/src/json/tokens.hpp"

#include <algorithm>
#include <new>

#include "api/src/json/reader.hpp"
#include "api/src/json/scalars.hpp"

namespace xf::api::detail {
namespace {

constexpr std::size_t largest_for_the_spare = std::size_t{16} * 1024;
// A copy, four bytes of index for each of its bytes, and the strings without their escapes.
constexpr std::size_t memory_for_a_byte = 7;
constexpr std::size_t brackets = 2;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string_view without_trailing_space(std::string_view token) noexcept {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
  while (!token.empty() && is_space(token.back())) token.remove_suffix(1);
  return token;
}

}  // namespace

struct json_tokens::workspace {
  explicit workspace(std::size_t size) : copy(size + brackets + simdjson::SIMDJSON_PADDING, ' ') {
    const simdjson::error_code failure = parser.allocate(size + brackets, deepest_json + 8);
    if (failure == simdjson::CAPACITY) throw unreadable_json{413, "is larger than 4 GiB"};
    if (failure != simdjson::SUCCESS) throw std::bad_alloc();
  }

  simdjson::ondemand::parser parser;
  std::string copy;
};

// It is taken out while it is in use, since a user's codec may read JSON too.
thread_local std::unique_ptr<json_tokens::workspace> json_tokens::spare;

std::size_t json_tokens::memory_for(std::size_t size) noexcept {
  return size <= largest_for_the_spare ? 0 : size * memory_for_a_byte;
}

// The copy is put between brackets, so that the whole value is read as any other is.
json_tokens::json_tokens(std::string_view json) : size_(json.size()) {
  if (size_ <= largest_for_the_spare) workspace_ = std::move(spare);
  if (workspace_ == nullptr) workspace_ = std::make_unique<workspace>(std::max(size_, largest_for_the_spare));
  char* const start = workspace_->copy.data();
  *start = '[';
  char* const end = std::copy(json.begin(), json.end(), start + 1);
  *end = ']';
  std::fill_n(end + 1, simdjson::SIMDJSON_PADDING, ' ');
  if (json.starts_with(byte_order_mark)) std::fill_n(start + 1, byte_order_mark.size(), ' ');
}

json_tokens::~json_tokens() {
  if (size_ <= largest_for_the_spare) spare = std::move(workspace_);
}

void json_tokens::read_whole(callback<void(json_value&)> visit) {
  const std::string& copy = workspace_->copy;
  switch (workspace_->parser.iterate(copy.data(), size_ + brackets, copy.size()).get(document_)) {
    case simdjson::SUCCESS: break;
    case simdjson::UTF8_ERROR: throw unreadable_json{400, "is not JSON: it is not UTF-8"};
    case simdjson::UNESCAPED_CHARS: throw unreadable_json{400, "is not JSON: a string has a bare control character"};
    default: throw unreadable_json{400, "is not JSON: a string does not end"};
  }
  json_value wrapped;
  check(document_.get_value().get(wrapped));
  items whole(*this, wrapped);
  json_value value;
  if (!whole.next(value)) throw unreadable_json{400, "is not JSON: it has no value"};
  visit(value);
  if (whole.next(value) || document_.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    refuse(simdjson::TRAILING_CONTENT);
  }
}

json_tokens::items::items(json_tokens& tokens, json_value& array) : tokens_(tokens) {
  simdjson::ondemand::array opened;
  tokens_.check(array.get_array().get(opened));
  tokens_.check(opened.begin().get(at_));
}

// An iterator is compared with no other: it only knows whether its container is still open.
bool json_tokens::items::next(json_value& item) {
  if (std::exchange(has_begun_, true)) ++at_;
  if (at_ == simdjson::ondemand::array_iterator()) return false;
  tokens_.check((*at_).get(item));
  return true;
}

json_tokens::members::members(json_tokens& tokens, json_value& object) : tokens_(tokens) {
  simdjson::ondemand::object opened;
  tokens_.check(object.get_object().get(opened));
  tokens_.check(opened.begin().get(at_));
}

bool json_tokens::members::next(std::string_view& key, json_value& member) {
  if (std::exchange(has_begun_, true)) ++at_;
  if (at_ == simdjson::ondemand::object_iterator()) return false;
  simdjson::ondemand::field found;
  tokens_.check((*at_).get(found));
  tokens_.check(found.unescaped_key().get(key));
  member = found.value();
  return true;
}

json_types json_tokens::type_of(json_value& value) {
  using simdjson::ondemand::json_type;
  json_type type = json_type::null;
  check(value.type().get(type));
  switch (type) {
    case json_type::array: return json_array;
    case json_type::object: return json_object;
    case json_type::number: return json_number;
    case json_type::string: return json_string;
    case json_type::boolean: return json_boolean;
    default: return json_null;
  }
}

std::string_view json_tokens::atom_of(json_value& value) {
  const std::string_view atom = without_trailing_space(value.raw_json_token());
  if (!is_number(atom) && atom != "true" && atom != "false" && atom != "null") refuse_near(&atom.front());
  return atom;
}

std::string_view json_tokens::string_of(json_value& value) {
  std::string_view content;
  check(value.get_string().get(content));
  return content;
}

std::string_view json_tokens::text_of(json_value& value, callback<void()> visit) {
  const std::string_view first = value.raw_json_token();
  const bool is_container = (type_of(value) & (json_array | json_object)) != 0;
  visit();
  if (!is_container) return without_trailing_space(first);
  const char* end = nullptr;
  check(document_.current_location().get(end));
  return without_trailing_space(std::string_view(&first.front(), end));
}

void json_tokens::refuse(simdjson::error_code failure) {
  if (failure == simdjson::STRING_ERROR) throw unreadable_json{400, "is not JSON: a string has a bad escape"};
  const char* where = nullptr;
  if (document_.current_location().get(where) != simdjson::SUCCESS) where = workspace_->copy.data() + size_;
  refuse_near(where);
}

void json_tokens::refuse_near(const char* where) const {
  const std::size_t offset = std::min(static_cast<std::size_t>(where - workspace_->copy.data()), size_);
  throw unreadable_json{400, "is not JSON: it is malformed near byte " + std::to_string(offset)};
}

}  // namespace xf::api::detail
