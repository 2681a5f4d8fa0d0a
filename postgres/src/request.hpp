#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <xfuture/core/channel.hpp>
#include <xfuture/postgres/queryable.hpp>

namespace xf::postgres::detail {

/// Carries a stream's rows from its connection to its reader, a few at a time. For any thread.
struct feed {
  /// The reader, or the end of its transaction, wants no more.
  void shut() noexcept {
    is_open = false;
    chunks.close();
  }

  const channel<result_set> chunks{1};
  std::atomic<bool> is_open{true};
};

enum class request_kind : std::uint8_t {
  rows,
  count,
  stream,
  batch,
  script,
  copy_in,
  copy_out,
  // The library's own.
  preparation,  ///< has no effect that lasts, whatever happens to it
  description,  ///< of a prepared statement's parameters
  commit,
  rollback,
};

struct batch_parts {
  std::vector<statement> statements;
  std::vector<result_set> results = {};
};

/// One call for a connection to make.
struct request {
  request_kind kind;
  statement asked;
  std::shared_ptr<feed> reader = {};  ///< of a stream or of `copy_out`
  copy_source source = {};
  std::shared_ptr<batch_parts> batch = {};
};

/// A pool, or a transaction.
class performer : public std::enable_shared_from_this<performer> {
 public:
  performer() = default;
  performer(const performer&) = delete;
  performer& operator=(const performer&) = delete;
  virtual ~performer() = default;

  /// On any loop. For a stream it gives the last rows. The future counts as a handle.
  virtual xfuture<result_set> perform(request call) = 0;
  virtual bool is_transaction() const noexcept = 0;
};

}  // namespace xf::postgres::detail
