#pragma once

#include <utility>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// A handler that supervisors and monitors ask. It must answer also while a slow access log holds other requests back.
class probe final : public handler_core {
 public:
  explicit probe(const handler& target) noexcept : target_(target) {}

  reply call(request&& incoming) override { return core_of(target_).call(std::move(incoming)); }
  bool is_probe(const request& /*incoming*/, std::string_view /*raw_path*/) const override { return true; }

 private:
  handler target_;
};

/// `target`, as a probe.
inline handler as_probe(const handler& target) { return adopt_handler(new probe(target)); }

}  // namespace xf::http::detail
