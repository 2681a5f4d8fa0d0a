#pragma once

#include <string_view>

#include <xfuture/core/error.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {
class status_category;
}

/// An answer that a handler chooses by throwing or returning it. The client gets `message` as plain text.
/// The library's own failures that choose a status, such as the 413 of a body, are thrown as this too.
/// Any other exception is a 500 that tells the client nothing.
class error : public exception {
 public:
  /// Throws an `argument` error for a status outside 400 to 599. An empty message stands for the status's name.
  explicit error(int status, std::string_view message = {});

  int status() const noexcept { return exception::error().code().value(); }
  /// The message for the client, without the words of any error that was wrapped around it.
  const char* what() const noexcept override;
  operator response() const;

 private:
  friend class detail::status_category;

  explicit error(const xf::error& failure) noexcept : exception(failure) {}
};

/// The status that a server answers with if a handler ends in `failure`: the one that it chose, or else 500.
/// Any thread.
int status_of(const xf::error& failure) noexcept;
/// What the client may be told of `failure`: the message of an `http::error`, or else "Internal Server Error".
/// Valid while `failure` is. Any thread.
std::string_view message_of(const xf::error& failure) noexcept;

}  // namespace xf::http
