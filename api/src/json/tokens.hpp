#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <simdjson.h>

#include <xfuture/api/detail/shape.hpp>

// All that is asked of simdjson. Its On-Demand parser gives a number's own digits, which a document would have rounded.
// It checks only what it is asked for, so its user must visit every value. Whatever is malformed throws
// `unreadable_json`.
namespace xf::api::detail {

using json_value = simdjson::ondemand::value;

class json_tokens {
 public:
  /// The memory that it takes for a text of that size, beyond what each thread keeps.
  static std::size_t memory_for(std::size_t size) noexcept;

  explicit json_tokens(std::string_view json);
  ~json_tokens();

  json_tokens(const json_tokens&) = delete;
  json_tokens& operator=(const json_tokens&) = delete;

  /// The items of an array or the members of an object. Each is to be visited before the next is asked for.
  class items {
   public:
    items(json_tokens& tokens, json_value& array);
    bool next(json_value& item);

   private:
    json_tokens& tokens_;
    simdjson::ondemand::array_iterator at_;
    bool has_begun_ = false;
  };
  class members {
   public:
    members(json_tokens& tokens, json_value& object);
    bool next(std::string_view& key, json_value& member);

   private:
    json_tokens& tokens_;
    simdjson::ondemand::object_iterator at_;
    bool has_begun_ = false;
  };

  /// Calls `visit` with the one value that the text must be.
  void read_whole(callback<void(json_value&)> visit);

  json_types type_of(json_value& value);
  /// The text of a number, a bool or a null, which it checks.
  std::string_view atom_of(json_value& value);
  /// Valid as long as this object, as keys are.
  std::string_view string_of(json_value& value);
  /// Calls `visit`, and gives the text of the value.
  std::string_view text_of(json_value& value, callback<void()> visit);

 private:
  struct workspace;

  void check(simdjson::error_code failure) {
    if (failure != simdjson::SUCCESS) refuse(failure);
  }
  [[noreturn]] void refuse(simdjson::error_code failure);
  [[noreturn]] void refuse_near(const char* where) const;

  static thread_local std::unique_ptr<workspace> spare;

  std::unique_ptr<workspace> workspace_;
  simdjson::ondemand::document document_;
  std::size_t size_;
};

}  // namespace xf::api::detail
