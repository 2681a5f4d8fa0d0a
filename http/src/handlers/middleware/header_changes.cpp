#include <xfuture/http/header_changes.hpp>

#include "http/src/handlers/middleware/own_fields.hpp"
#include "http/src/handlers/middleware/placeholders.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/known_fields.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

class field_changes {
 public:
  template <class Options>
  field_changes(const Options& options, std::string_view owner) {
    for (const auto& [name, value] : options.set) {
      detail::require_changeable(name, owner);
      headers().add(name, value);  // refuses a value that cannot be sent
      set_.emplace_back(name, detail::parse_template(value, std::string(owner).append(": ").append(name)));
      names_.add(name);
    }
    const detail::field_names set_names = names_;
    for (const std::string& name : options.remove) {
      detail::require_changeable(name, owner);
      detail::require_option(!set_names.contains(name), owner, name + " is both set and removed");
      detail::require_option(name.find('*') == std::string::npos, owner,
                             name + " has a star, but a name is no pattern");
      names_.add(name);
    }
  }

  /// Those that are set, and those that are removed.
  const detail::field_names& names() const noexcept { return names_; }

  xf::detail::byte_buffer lines_for(const request& incoming) const {
    xf::detail::byte_buffer lines;
    for (const auto& [name, parts] : set_) {
      xf::detail::byte_buffer value;
      for (const detail::template_part& part : parts) {
        value.append(part.text);
        detail::append_placeholder(value, part.then, incoming);
      }
      const std::string_view trimmed = detail::trim(value.view());
      if (!trimmed.empty()) detail::append_line(lines, name, trimmed);
    }
    return lines;
  }

 private:
  std::vector<std::pair<std::string, std::vector<detail::template_part>>> set_;
  detail::field_names names_;
};

class request_header_filter final : public detail::filter {
 public:
  explicit request_header_filter(const request_headers_options& options)
      : changes_(options, "request_headers"), waits_(options.after_all_middleware) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    waits_ ? detail::call_before_handler(incoming, *this) : before_handler(incoming);
    return std::nullopt;
  }

  void before_handler(request& incoming) override {
    detail::replace_fields(incoming, changes_.names(), changes_.lines_for(incoming).view());
  }

 private:
  field_changes changes_;
  bool waits_;
};

/// A request's slot for the names in each `response_headers` that it has passed, in that order.
struct claimed_names : detail::field_names {};

class response_header_filter final : public detail::filter {
 public:
  explicit response_header_filter(const response_headers_options& options) : changes_(options, "response_headers") {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    claimed_names* claimed = incoming.find<claimed_names>();
    if (claimed == nullptr) claimed = &incoming.set(claimed_names());
    claimed->add(changes_.names());
    steps.add([this, claimed, mark = claimed->end(), lines = changes_.lines_for(incoming)](response& answer) {
      const auto is_ours = [&](std::string_view name) {
        return changes_.names().contains(name) && !claimed->contains(name, mark);
      };
      const std::string_view earlier = detail::headers_access::wire(answer.headers());
      headers changed;
      detail::headers_access::reserve(changed, earlier.size() + lines.size() + 1);
      copy_lines(earlier, changed, std::not_fn(is_ours));
      copy_lines(lines.view(), changed, is_ours);
      answer.headers() = std::move(changed);
    });
    return std::nullopt;
  }

 private:
  template <class Predicate>
  static void copy_lines(std::string_view lines, headers& into, Predicate wanted) {
    while (!lines.empty()) {
      const std::string_view line = detail::take_line(lines);
      const std::string_view name = detail::name_of(line);
      if (wanted(name)) detail::headers_access::append(into, {line, detail::classify(name)});
    }
  }

  field_changes changes_;
};

}  // namespace

middleware request_headers(const request_headers_options& options) {
  return detail::make_filter<request_header_filter>(options);
}

middleware response_headers(const response_headers_options& options) {
  for (const std::string& name : options.remove) {
    detail::require_option(!detail::equals_ignoring_case(name, "date"), "response_headers",
                           "Date cannot be removed, since the server adds it last");
  }
  return detail::make_filter<response_header_filter>(options);
}

}  // namespace xf::http
