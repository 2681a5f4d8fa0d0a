#pragma once

#include <xfuture/core/metrics.hpp>
#include <xfuture/core/span.hpp>
#include <xfuture/postgres/pool.hpp>

#include "postgres/src/request.hpp"

namespace xf::postgres::detail {

/// A pool's series. Without a registry they count nothing.
struct pool_metrics {
  explicit pool_metrics(const pool_options& options);

  gauge busy;
  gauge idle;
  gauge waiting;
  counter connects;
  counter failed_connects;
  counter refusals;
  histogram waits;
  histogram succeeded;
  histogram failed;
  histogram cancelled;
};

/// The span and the duration of one call. It borrows the metrics.
class call_record {
 public:
  call_record(const pool_metrics& metrics, const request& call);

  void end(const result<result_set>& outcome);

 private:
  const pool_metrics& metrics_;
  const clock::time_point began_;
  span span_;
};

span start_span(std::string_view name) noexcept;
/// Names the failure by its SQLSTATE or its kind, since the server's messages quote values.
void fail_span(span& failed, const error& why);

}  // namespace xf::postgres::detail
