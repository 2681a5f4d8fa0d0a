#include <xfuture/api/client.hpp>

#include <algorithm>

#include <xfuture/core/loop.hpp>
#include <xfuture/core/thread_pool.hpp>
#include <xfuture/http/error.hpp>

#include "api/src/json/pairs.hpp"
#include "api/src/json/problem_details.hpp"
#include "api/src/json/utf8.hpp"
#include "api/src/paths.hpp"

namespace xf::api {
namespace {

constexpr std::size_t largest_answer_on_the_loop = std::size_t{128} * 1024;
constexpr std::size_t longest_quoted_detail = 300;
// What a large answer may take once it is parsed, for each of its bytes.
constexpr std::size_t growth_of_an_answer = 8;

error_kind kind_of_status(int status) noexcept {
  switch (status) {
    case 401:
    case 403: return error_kind::permission;
    case 404:
    case 410: return error_kind::not_found;
    case 429:
    case 503: return error_kind::again;
    default: return status / 100 == 4 ? error_kind::argument : error_kind::io;
  }
}

detail::problem_details problem_in(const http::response& answer) {
  const bool is_problem = answer.header("content-type").value_or("").starts_with(detail::problem_type);
  if (!is_problem || answer.text().size() > largest_answer_on_the_loop) return {};
  try {
    return from_json<detail::problem_details>(answer.text());
  } catch (const invalid&) {
    return {};
  }
}

// The query is left out, as it may hold a secret.
std::string operation_of(std::string_view method, const http::response& answer) {
  return std::string(method) + ' ' + std::string(answer.url().substr(0, answer.url().find('?')));
}

void read_answer(std::string_view method, const http::response& answer, const detail::shape& type, void* target) {
  json_options options;
  options.max_parsed = std::max(options.max_parsed, answer.text().size() * growth_of_an_answer);
  try {
    detail::read_json(type, target, answer.text(), options);
  } catch (const invalid&) {
    const xf::error cause = xf::error::from_exception(std::current_exception());
    xf::error(error_kind::protocol, operation_of(method, answer), "", cause).raise();
  }
}

}  // namespace

struct status_error::kept_answer {
  explicit kept_answer(const http::response& answer)
      : status(answer.status()), headers(answer.headers()), body(answer.text()), problem(problem_in(answer)) {}

  std::string message() const {
    const std::string& why = problem.detail->empty() ? problem.title : *problem.detail;
    return "the server answered " + std::to_string(status) + (why.empty() ? "" : ": ") +
           std::string(detail::beginning_of(why, longest_quoted_detail));
  }

  int status;
  http::headers headers;
  std::string body;
  detail::problem_details problem;
};

status_error::status_error(std::string_view operation, const http::response& answer)
    : status_error(operation, std::make_shared<const kept_answer>(answer)) {}

status_error::status_error(std::string_view operation, std::shared_ptr<const kept_answer> answer)
    : exception(kind_of_status(answer->status), operation, answer->message()), answer_(std::move(answer)) {}

int status_error::status() const noexcept { return answer_->status; }
const http::headers& status_error::headers() const noexcept { return answer_->headers; }
std::string_view status_error::body() const noexcept { return answer_->body; }
const std::vector<fault>& status_error::faults() const noexcept { return *answer_->problem.errors; }

std::string to_segment(std::string_view text) {
  if (text.empty() || text == "." || text == "..") {
    throw http::error(422, R"(a segment of a path cannot be empty, "." or "..")");
  }
  std::string segment;
  for (const char& c : text) segment += c == '/' ? "%2F" : detail::encode_path({&c, 1});
  return segment;
}

std::string detail::write_query(typed_value source) {
  return http::encode_query(write_pairs(source.type(), source.value));
}

xfuture<void> detail::exchange(const http::client& client, const json_call& call, const http::request_options& options,
                               shape_ref wanted, std::shared_ptr<void> target) try {
  http::request_options with_fields = options;
  http::headers& fields = with_fields.headers;
  if (!fields.contains("accept")) fields.add("Accept", "application/json, application/problem+json");
  http::body sent;
  if (call.sent.type != nullptr) {
    if (!fields.contains("content-type")) fields.add("Content-Type", "application/json");
    sent = write_json(call.sent.type(), call.sent.value);
  }
  // The method is one of the header's literals.
  return client.fetch(call.method, call.url, std::move(sent), with_fields)
      .then([method = call.method, wanted, kept = std::move(target)](http::response answer) -> xfuture<void> {
        if (answer.status() / 100 != 2) throw status_error(operation_of(method, answer), answer);
        if (wanted == nullptr) return resolved();
        const bool leaves_the_loop = answer.text().size() > largest_answer_on_the_loop && has_loop();
        auto read = [method, wanted, kept, whole = std::move(answer)] {
          read_answer(method, whole, wanted(), kept.get());
        };
        if (leaves_the_loop) return blocking(std::move(read));
        read();
        return resolved();
      });
} catch (...) {
  return failed<void>(xf::error::from_exception(std::current_exception()));
}

}  // namespace xf::api
