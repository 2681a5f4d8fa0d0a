#pragma once

#include <memory>
#include <string>
#include <vector>

#include <xfuture/core/error.hpp>

namespace xf::api {
namespace detail {
class fault_list;
}

/// One thing that is wrong with a value.
struct fault {
  std::string in = {};       ///< "path", "query", "header", "body" or "form"; empty for `from_json`
  std::string pointer = {};  ///< a JSON Pointer, such as "/lines/0/sku"; empty for the whole value
  std::string detail = {};   ///< such as "must be from 1 to 1000"

  friend bool operator==(const fault&, const fault&) = default;
};

/// Refuses a value, from a type's `validate()`, from a `codec` or from a handler. The client gets a 422 that lists the
/// faults. In the first two, a pointer starts at the value itself. In a handler, an empty `in` stands for the body.
///
/// `from_json` throws it too, but with no status: a bad text from elsewhere is no fault of a handler's client.
class invalid : public exception {
 public:
  explicit invalid(std::string detail) : invalid("", std::move(detail)) {}
  invalid(std::string pointer, std::string detail);
  explicit invalid(std::vector<fault> faults);

  const std::vector<fault>& faults() const noexcept { return *faults_; }

 private:
  friend class detail::fault_list;

  invalid(const xf::error& failure, std::vector<fault>& faults);

  std::shared_ptr<const std::vector<fault>> faults_;
};

/// Those of the `invalid` that `failure` is or was caused by, if there is one. Any thread.
std::vector<fault> faults_of(const xf::error& failure);

}  // namespace xf::api
