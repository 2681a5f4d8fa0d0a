#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/error.hpp>
#include <xfuture/postgres/detail/values.hpp>

namespace xf::postgres {
namespace detail {
class statement_view;
}

/// One SQL statement with the values of `$1`, `$2` and so on. A plain value that owns copies of them all.
/// If one cannot be sent, the call that runs the statement fails with `argument`, and sends nothing.
/// The server infers each value's type from where it stands, and a cast such as `$1::uuid` tells it where it cannot.
class statement {
 public:
  template <class... Values>
  statement(std::string_view sql, const Values&... values) {
    begin(sql, sizeof...(values));
    try {
      (add(values), ...);
    } catch (...) {
      note_fault();
    }
  }

 private:
  friend class detail::statement_view;

  enum class form : std::uint8_t { null, text, binary };

  struct parameter {
    std::size_t offset;
    std::size_t size;
    form sent_as;
  };

  template <class T>
  void add(const T& value) {
    const std::size_t offset = text_.size();
    form sent_as = form::null;
    detail::with_present(value, [&]<class Present>(const Present& present) {
      if constexpr (std::same_as<Present, bytes>) {
        sent_as = form::binary;
        text_ += present.view();
      } else {
        sent_as = form::text;
        detail::write_value(text_, present);
      }
    });
    end_parameter(offset, sent_as);
  }

  void begin(std::string_view sql, std::size_t count);
  void end_parameter(std::size_t offset, form sent_as);
  void note_fault();

  std::string text_;  // the SQL and each parameter, each followed by a NUL
  std::vector<parameter> parameters_;
  std::optional<error> fault_;
};

}  // namespace xf::postgres
