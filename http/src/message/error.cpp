#include <xfuture/http/error.hpp>

#include <chrono>
#include <string>

#include <xfuture/core/log.hpp>

#include "core/internal/raising_category.hpp"
#include "http/internal/access.hpp"
#include "http/internal/memory_account.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/message/reason.hpp"

namespace xf::http {

class detail::status_category final : public xf::detail::raising_category {
 public:
  const char* name() const noexcept override { return "http"; }
  std::string message(int status) const override { return std::string(reason_phrase(status)); }
  [[noreturn]] void raise(const xf::error& failure) const override { throw http::error(failure); }
  const std::type_info& raised_type() const noexcept override { return typeid(http::error); }
};

namespace {

const std::error_category& statuses() noexcept {
  static const detail::status_category category;
  return category;
}

// Wrapping keeps the code, but adds words that are not meant for the client.
std::string_view message_for_client(const xf::error& failure) noexcept {
  const xf::error* origin = &failure;
  while (origin->cause() != nullptr && origin->cause()->code() == failure.code()) origin = origin->cause();
  return origin->message();
}

// Clients can be refused far faster than a log is written, and the metrics count them all.
bool may_log_refusal() noexcept {
  thread_local std::chrono::steady_clock::time_point quiet_until;
  const auto now = std::chrono::steady_clock::now();
  if (now < quiet_until) return false;
  quiet_until = now + std::chrono::seconds(10);
  return true;
}

error_kind kind_of(int status) {
  if (status < 400 || status > 599) {
    throw exception(error_kind::argument, "http::error",
                    "the status " + std::to_string(status) + " is not from 400 to 599");
  }
  switch (status) {
    case 401:
    case 403: return error_kind::permission;
    case 404:
    case 410: return error_kind::not_found;
    case 408:
    case 504: return error_kind::timeout;
    case 413: return error_kind::range;
    case 429:
    case 503: return error_kind::again;
    case 501: return error_kind::unsupported;
    default: return status < 500 ? error_kind::argument : error_kind::internal;
  }
}

}  // namespace

error::error(int status, std::string_view message)
    : exception(detail::status_error(status, kind_of(status), message)) {}

const char* error::what() const noexcept { return message_for_client(exception::error()).data(); }

error::operator response() const { return detail::plain_answer(status(), message_for_client(exception::error())); }

int status_of(const xf::error& failure) noexcept { return detail::chosen_status(failure).value_or(500); }

std::string_view message_of(const xf::error& failure) noexcept {
  return detail::chosen_status(failure) ? message_for_client(failure) : detail::reason_phrase(500);
}

xf::error detail::status_error(int status, error_kind kind, std::string_view message) noexcept {
  return {kind, "", message.empty() ? reason_phrase(status) : message, std::error_code(status, statuses())};
}

xf::error detail::body_too_large(std::uint64_t limit) noexcept {
  try {
    return status_error(413, error_kind::range, "the body is larger than " + std::to_string(limit) + " bytes");
  } catch (const std::bad_alloc&) {
    return xf::error::out_of_memory();
  }
}

std::optional<int> detail::chosen_status(const xf::error& failure) noexcept {
  if (failure.code().category() != statuses()) return std::nullopt;
  return failure.code().value();
}

std::optional<response> detail::chosen_answer(const xf::error& failure) {
  if (!chosen_status(failure)) return std::nullopt;
  return plain_answer(failure.code().value(), message_for_client(failure));
}

void detail::log_unless_clients_fault(const xf::error& failure, std::string_view request_line) noexcept {
  if (status_of(failure) < 500 || (is_memory_refusal(failure) && !may_log_refusal())) return;
  xf::detail::log_without_waiting(log_level::error, request_line, failure.message());
}

response detail::answer_for(const xf::error& failure, std::string_view request_line) {
  log_unless_clients_fault(failure, request_line);
  std::optional<response> chosen = chosen_answer(failure);
  return chosen ? std::move(*chosen) : plain_answer(500);
}

response detail::plain_answer(int status, std::string_view message) {
  response made = text(std::string(message.empty() ? reason_phrase(status) : message) + '\n')
                      .with_status(status)
                      .with_header("X-Content-Type-Options", "nosniff");
  access::mark_plain_error(made, status >= 400);
  return made;
}

}  // namespace xf::http
