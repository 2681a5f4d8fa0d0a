#pragma once

#include <string_view>

#include <xfuture/core/error.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {

/// An answer that a handler chooses by throwing or returning it. The client gets `message` as plain text.
/// Any other exception is a 500 that tells the client nothing.
class error : public exception {
 public:
  /// Throws an `argument` error for a status outside 400 to 599. An empty message stands for the status's name.
  explicit error(int status, std::string_view message = {});

  int status() const noexcept { return exception::error().code().value(); }
  operator response() const;
};

}  // namespace xf::http
