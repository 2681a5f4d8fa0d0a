#pragma once

#include <system_error>
#include <typeinfo>

#include <xfuture/core/error.hpp>

namespace xf::detail {

/// A category whose errors are thrown as a subclass of `xf::exception`. Wrapping an error keeps its code, so the type
/// to catch depends neither on who made the error nor on what it has passed through.
class raising_category : public std::error_category {
 public:
  [[noreturn]] virtual void raise(const error& failure) const = 0;
  /// What `raise` throws. It holds nothing but its error.
  virtual const std::type_info& raised_type() const noexcept = 0;
};

}  // namespace xf::detail
