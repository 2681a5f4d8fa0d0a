#include "http/src/json/shape.hpp"

#include <algorithm>
#include <string>

#include "http/internal/status_error.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

// As the system's allocator rounds them.
constexpr std::size_t size_of_element = 16;
constexpr std::size_t size_of_array = 64;  // with its entry in `array_sizes`
constexpr std::size_t size_of_object = 64;
constexpr std::size_t size_of_string = 48;
constexpr std::size_t size_of_member = 96;  // with its key's string
constexpr std::size_t longest_inline_string = 15;
constexpr std::size_t allocation_overhead = 24;

// The destructor moves the values that it has yet to visit to a vector, which grows by doubling.
constexpr std::size_t size_of_unvisited_value = 2 * size_of_element;
// The lexer keeps all text since the start of the last string or number, and a syntax error copies that several times,
// with eight bytes for each control character.
constexpr std::size_t copies_of_a_token = 6;
constexpr std::size_t size_of_escaped_control = 8;

class json_measurer {
 public:
  explicit json_measurer(json_limits limits) noexcept : limits_(limits) {}

  json_shape run(std::string_view text) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      token_ += static_cast<unsigned char>(c) < ' ' ? size_of_escaped_control : 1;
      if (static_cast<unsigned char>(c) <= ' ') continue;
      if (std::exchange(expects_item_, false) && c != ']' && c != '}') count_item();
      if (c == '"') {
        at = pass_string(text, at);
      } else if (is_digit(c) && at != 0 &&
                 std::string_view("[,: \t\r\n").find(text[at - 1]) != std::string_view::npos) {
        end_token();
      } else if (c == '[' || c == '{') {
        open(c == '[');
      } else if ((c == ']' || c == '}') && !open_.empty()) {
        close();
      } else if (c == ',') {
        expects_item_ = !open_.empty();
      }
    }
    while (!open_.empty()) close();
    end_token();
    shape_.kept = built_ + (most_unvisited_ * size_of_unvisited_value);
    shape_.peak = std::max(shape_.kept, built_ + (longest_token_ * copies_of_a_token));
    require_within_limit(shape_.peak);
    return std::move(shape_);
  }

 private:
  static constexpr std::size_t no_array = SIZE_MAX;

  struct container {
    std::size_t array;
    std::size_t items = 0;
    std::size_t most_unvisited_below = 0;
  };

  std::size_t pass_string(std::string_view text, std::size_t start) {
    std::size_t end = start + 1;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    const std::size_t length = end - start - 1;
    end_token();
    token_ = length;
    const std::size_t own = std::exchange(expects_key_, false) ? 0 : size_of_string;
    add(own + (length > longest_inline_string ? length + allocation_overhead : 0));
    return end;
  }

  void count_item() {
    ++open_.back().items;
    expects_key_ = open_.back().array == no_array;
    add(expects_key_ ? size_of_member : size_of_element);
  }

  void open(bool is_array) {
    if (open_.size() == limits_.depth) {
      status_error(400, error_kind::range, "the JSON is nested more than " + std::to_string(limits_.depth) + " deep")
          .raise();
    }
    add(is_array ? size_of_array : size_of_object);
    open_.push_back({is_array ? shape_.array_sizes.size() : no_array});
    if (is_array) shape_.array_sizes.push_back(0);
    shape_.depth = std::max(shape_.depth, open_.size());
    expects_item_ = true;
  }

  void close() noexcept {
    const container closed = open_.back();
    open_.pop_back();
    if (closed.array != no_array) shape_.array_sizes[closed.array] = closed.items;
    std::size_t& above = open_.empty() ? most_unvisited_ : open_.back().most_unvisited_below;
    above = std::max(above, closed.items + closed.most_unvisited_below);
  }

  void end_token() noexcept { longest_token_ = std::max(longest_token_, std::exchange(token_, 0)); }

  void add(std::size_t size) { require_within_limit(built_ += size); }

  void require_within_limit(std::size_t size) const {
    if (size <= limits_.parsed_size) return;
    const std::string limit = std::to_string(limits_.parsed_size);
    status_error(413, error_kind::range, "the JSON would take more than " + limit + " bytes once parsed").raise();
  }

  const json_limits limits_;
  json_shape shape_;
  std::vector<container> open_;
  std::size_t built_ = 0;
  std::size_t most_unvisited_ = 0;
  std::size_t token_ = 0;
  std::size_t longest_token_ = 0;
  bool expects_item_ = false;
  bool expects_key_ = false;
};

}  // namespace

json_shape measure_json(std::string_view text, json_limits limits) { return json_measurer(limits).run(text); }

}  // namespace xf::http::detail
