#pragma once

#include <xfuture/http/router.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// What `on_error` and `format_errors` have given one router. Either may be empty.
struct error_hooks final : shared_code {
  error_function on_error;
  error_function format;
};

/// Puts `hooks` in charge of the request's failures from here down, ahead of those that it has passed.
void enter_error_scope(request_data& data, error_hooks& hooks);

/// A request as it passed one place on its way down, which is where its failures are answered on the way back.
class asked_request {
 public:
  explicit asked_request(const request& incoming) : data_(pin(incoming)), scope_(data_->error_scope) {}

  const request_data& data() const noexcept { return *data_; }
  bool has_hooks() const noexcept { return static_cast<bool>(scope_); }
  /// The response that the client gets for `failure`, which is logged unless it is the client's fault.
  response answer_to(const xf::error& failure) const;
  /// If `answer` was made of an `http::error`, gives the hooks their say.
  void review(response& answer) const {
    if (has_hooks() && access::is_plain_error(answer) && !access::was_reviewed(answer)) rewrite(answer);
  }

 private:
  std::string request_line() const;
  response ask_hooks(xf::error failure) const;
  void rewrite(response& answer) const;

  request_pin data_;
  counted<shared_code> scope_;
};

}  // namespace xf::http::detail
