#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>
#include <xfuture/http/parsing.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/content/field_parameters.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/message/pairs.hpp"
#include "http/src/message/percent.hpp"

namespace xf::http {
namespace {

// Twice, since the list grows by doubling.
constexpr std::size_t size_of_a_field = 2 * sizeof(decltype(form::fields)::value_type);

xfuture<form> read_encoded_form(body content, std::size_t max_fields, detail::account_handle account) {
  const bytes text = co_await content.read_all();
  detail::memory_charge charge(account);
  form read;
  co_await detail::run_heavy(account, text.size() / 4, [&](const token& /*stop*/) {
    detail::query_reader reader(text.view());
    while (const std::optional<field> pair = reader.next()) {
      if (read.fields.size() == max_fields) throw error(413, "the form has too many parts");
      charge.require(charge.size() + size_of_a_field + pair->name.size() + pair->value.size());
      read.fields.emplace_back(detail::decode_query(pair->name), detail::decode_query(pair->value));
    }
  });
  charge.leave_with_request();
  co_return read;
}

xfuture<form> read_multipart_form(multipart_reader reader, std::size_t limit, detail::account_handle account,
                                  file_observer on_file) {
  detail::memory_charge charge(std::move(account));
  form read;
  std::size_t total = 0;
  const auto count = [&](std::size_t size) {
    total += size;
    if (total > limit) detail::body_too_large(limit).raise();
  };
  while (std::optional<form_part> part = co_await reader.next()) {
    const bool is_observed = on_file && part->filename;
    const std::size_t label = is_observed ? part->filename->size() + part->content_type.size() : 0;
    count(part->name.size() + label);
    const std::size_t before_value =
        charge.size() + (is_observed ? 2 : 1) * size_of_a_field + part->name.size() + label;
    charge.require(before_value);
    if (is_observed) on_file(read.fields.size(), *part);
    std::string value;
    while (const detail::piece next = co_await part->body.read()) {
      count(next->size());
      if (const std::size_t needed = value.size() + next->size(); needed > value.capacity()) {
        charge.require(charge.size() + std::max(needed, 2 * value.capacity()));
      }
      value += next->view();
      charge.set(before_value + value.capacity());
    }
    read.fields.emplace_back(std::move(part->name), std::move(value));
  }
  charge.leave_with_request();
  co_return read;
}

}  // namespace

void detail::refuse_missing_field(std::string_view name) {
  throw error(400, "the form parameter \"" + std::string(name) + "\" is missing");
}

std::vector<std::string> form::get_all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : fields) {
    if (key == name) values.push_back(value);
  }
  return values;
}

xfuture<form> read_form(request& incoming) { return read_form(incoming, {}); }

xfuture<form> read_form(request& incoming, const file_observer& on_file) {
  try {
    const std::string_view type = incoming.header("content-type").value_or("");
    if (!is_multipart(incoming) && !detail::is_of_kind(type, "application/x-www-form-urlencoded")) {
      throw error(415, "the body is neither application/x-www-form-urlencoded nor multipart/form-data");
    }
    decode_body(incoming);
    detail::body_source* const source = detail::access::source_of(incoming.body());
    if (source != nullptr) source->note_use(detail::body_use::gathered);
    const std::size_t limit = detail::access::buffer_limit_of(incoming.body());
    if (incoming.body().size().value_or(0) > limit) detail::body_too_large(limit).raise();
    const detail::account_handle& account = detail::access::account_of(incoming);
    if (is_multipart(incoming)) {
      return detail::start_near(source, [reader = multipart_reader(incoming), limit, account, on_file]() mutable {
        return read_multipart_form(std::move(reader), limit, account, on_file);
      });
    }
    const std::size_t max_fields = detail::access::data_of(incoming).max_form_parts;
    return detail::start_near(source, [content = std::move(incoming.body()), max_fields, account]() mutable {
      return read_encoded_form(std::move(content), max_fields, account);
    });
  } catch (...) {
    return failed<form>(xf::detail::current_error());
  }
}

}  // namespace xf::http
