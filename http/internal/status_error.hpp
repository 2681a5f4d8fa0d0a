#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/http/response.hpp>

// Errors that carry the status to answer with, in their code. Their messages are fit for the client to see.
// They are thrown as `http::error`, and so is any error that wraps one.
namespace xf::http::detail {

xf::error status_error(int status, error_kind kind, std::string_view message) noexcept;
/// A 413.
xf::error body_too_large(std::uint64_t limit) noexcept;
inline xf::error body_too_slow() noexcept {
  return status_error(408, error_kind::timeout, "the body did not arrive in time");
}
inline xf::error body_cut_short() noexcept {
  return status_error(400, error_kind::protocol, "the request ended in its body");
}

/// Each gives nothing if the error has chosen no answer.
std::optional<int> chosen_status(const xf::error& failure) noexcept;
std::optional<response> chosen_answer(const xf::error& failure);

/// The answer to a handler's failure. One that chose no answer is logged, under `request_line`, and is a 500.
response answer_for(const xf::error& failure, std::string_view request_line);
void log_unless_clients_fault(const xf::error& failure, std::string_view request_line) noexcept;

/// `message` on a line of plain text. An empty one stands for the status's name. From 400 up, error hooks see it.
response plain_answer(int status, std::string_view message = {});

}  // namespace xf::http::detail
