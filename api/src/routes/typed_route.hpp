#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <xfuture/api/detail/endpoint.hpp>

#include "api/src/json/fault_list.hpp"
#include "api/src/openapi/catalog.hpp"

namespace xf::api::detail {

/// Fills a typed handler's inputs from each request, and calls it.
class typed_route {
 public:
  /// Throws an `argument` error if the handler does not fit the method and the pattern. Adds its types to `route`.
  typed_route(std::unique_ptr<endpoint> target, operation& route);

  xfuture<http::response> operator()(http::request incoming) const;

 private:
  struct step {
    input read;             // with no target
    std::ptrdiff_t offset;  // of that, in each call
    std::string name;
  };

  static void read_head(const step& one, void* target, const http::request& incoming, fault_list& faults);

  std::unique_ptr<endpoint> endpoint_;
  std::vector<step> steps_;
};

}  // namespace xf::api::detail
