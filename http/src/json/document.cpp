#include "http/src/json/document.hpp"

#include <algorithm>
#include <string>

#include <xfuture/http/error.hpp>

namespace xf::http::detail {
namespace {

[[noreturn]] void refuse_text(std::string_view explanation) {
  throw error(400, "the body is not JSON: " + std::string(explanation));
}

}  // namespace

// Takes the events of nlohmann's parser. Each array is made at its final size, so no value ever moves.
class json_document::builder {
 public:
  using json = nlohmann::json;

  builder(json_document& document, const json_shape& shape, const token& stop) noexcept
      : document_(document), path_(document.path_), shape_(shape), stop_(stop) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(json::number_integer_t value) { return add(value); }
  bool number_unsigned(json::number_unsigned_t value) { return add(value); }
  bool number_float(json::number_float_t value, const std::string& text) {
    document_.rounded.note(place(value), text);
    return true;
  }
  bool string(const std::string& value) { return add(value); }
  static bool binary(const json::binary_t& /*never_in_a_text*/) { return false; }

  bool start_object(std::size_t /*unknown_size*/) {
    path_.push_back(&place(json::value_t::object));
    return true;
  }
  // Of two members with one key, the later stays.
  bool key(const std::string& name) {
    member_ = &path_.back()->get_ref<json::object_t&>()[name];
    document_.take_apart(*member_);
    return true;
  }
  bool start_array(std::size_t /*unknown_size*/) {
    path_.push_back(&place(json::value_t::array));
    path_.back()->get_ref<json::array_t&>().reserve(shape_.array_sizes.at(arrays_++));
    return true;
  }
  bool end_array() {
    path_.pop_back();
    return true;
  }
  bool end_object() { return end_array(); }

  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const json::exception& fault) {
    refuse_text(explanation_of(fault));
  }

 private:
  bool add(json value) {
    place(std::move(value));
    return true;
  }

  json& place(json value) {
    if (stop_.requested()) xf::error::cancelled().raise();
    if (path_.empty()) return document_.root = std::move(value);
    if (path_.back()->is_object()) return *member_ = std::move(value);
    return path_.back()->get_ref<json::array_t&>().emplace_back(std::move(value));
  }

  json_document& document_;
  std::vector<json*>& path_;
  const json_shape& shape_;
  const token& stop_;
  json* member_ = nullptr;
  std::size_t arrays_ = 0;
};

void json_document::parse(std::string_view text, const json_shape& shape, const token& stop) {
  // The parser would take a NUL for the end of its input.
  if (text.find('\0') != std::string_view::npos) refuse_text("it holds a NUL, as UTF-16 does");
  path_.reserve(shape.depth);
  builder events(*this, shape, stop);
  try {
    nlohmann::json::sax_parse(text, &events);
  } catch (...) {
    path_.clear();
    throw;
  }
  rounded.sort();
}

// From the leaves up, since only a value that holds others allocates as it goes.
void json_document::take_apart(nlohmann::json& value) noexcept {
  const auto enter = [this](nlohmann::json& each) {
    const bool is_entered = each.is_structured() && !each.empty() && path_.size() < path_.capacity();
    if (is_entered) path_.push_back(&each);
    return is_entered;
  };
  const std::size_t depth = path_.size();
  for (enter(value); path_.size() > depth;) {
    auto* const elements = path_.back()->get_ptr<nlohmann::json::array_t*>();
    auto* const members = path_.back()->get_ptr<nlohmann::json::object_t*>();
    if (path_.back()->empty()) {
      path_.pop_back();
    } else if (elements != nullptr) {
      if (!enter(elements->back())) elements->pop_back();
    } else if (!enter(members->begin()->second)) {
      members->erase(members->begin());
    }
  }
}

std::string_view explanation_of(const nlohmann::json::exception& cause) noexcept {
  std::string_view explanation = cause.what();
  if (const std::size_t tag_end = explanation.find("] "); tag_end != std::string_view::npos) {
    explanation.remove_prefix(tag_end + 2);
  }
  return explanation.substr(0, std::min(explanation.find("; last read"), longest_explanation));
}

}  // namespace xf::http::detail
