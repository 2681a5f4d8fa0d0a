#include <array>

#include <xfuture/http/middleware.hpp>

#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/field_lines.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

using detail::headers_access;

/// A bit for each of the four fields, in the order in which they are added.
using field_set = unsigned;
constexpr field_set transport_security = 8;

field_set security_fields_in(const headers& fields) noexcept {
  field_set found = 0;
  for (std::string_view rest = headers_access::wire(fields); !rest.empty();) {
    const std::string_view line = detail::take_line(rest);
    if (detail::is_line_of(line, "content-security-policy")) found |= 1;
    if (detail::is_line_of(line, "referrer-policy")) found |= 2;
    if (detail::is_line_of(line, "x-content-type-options")) found |= 4;
    if (detail::is_line_of(line, "strict-transport-security")) found |= transport_security;
  }
  return found;
}

class security_filter final : public detail::filter {
 public:
  explicit security_filter(const security_headers_options& options) {
    const std::array<field, 4> all = {{{"Content-Security-Policy", options.content_security_policy},
                                       {"Referrer-Policy", options.referrer_policy},
                                       {"X-Content-Type-Options", options.content_type_options},
                                       {"Strict-Transport-Security", options.strict_transport_security}}};
    for (field_set left_out = 0; left_out < all_but_.size(); ++left_out) {
      for (std::size_t index = 0; index < all.size(); ++index) {
        const auto [name, value] = all[index];
        if (!value.empty() && (left_out & (1U << index)) == 0) all_but_[left_out].add(name, value);
      }
    }
  }

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    steps.add([this, unwanted = detail::is_secure(incoming) ? 0 : transport_security](response& answer) {
      const headers& added = all_but_[security_fields_in(answer.headers()) | unwanted];
      headers_access::append(answer.headers(), {headers_access::wire(added)});
    });
    return std::nullopt;
  }

 private:
  std::array<headers, 16> all_but_;
};

}  // namespace

middleware security_headers(const security_headers_options& options) {
  return detail::make_filter<security_filter>(options);
}

}  // namespace xf::http
