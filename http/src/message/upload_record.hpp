#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <xfuture/http/body.hpp>

#include "http/internal/memory_account.hpp"

namespace xf::http::detail {

inline constexpr std::size_t most_replayed_upload = std::size_t{256} * 1024;

/// Keeps a request's body so that it can be sent again: one in memory always, and a streamed one until
/// more than `limit` bytes of it have been read, or its account is short of memory. One copy is read at a time.
class upload_record {
 public:
  upload_record(body content, std::size_t limit, account_handle account);
  upload_record(const upload_record&) = delete;
  upload_record& operator=(const upload_record&) = delete;
  /// The copy that is being read goes on, and keeps nothing more.
  ~upload_record();

  bool is_whole() const noexcept;
  /// The body from its start. Only while `is_whole()`.
  body copy() const;
  /// Cancels the body's producer, which stopping a copy does not do while this exists. Returns a future to wait
  /// for that by, or an empty one.
  any_future stop() noexcept;
  /// Says that the server has stopped taking `copy`, which may be any body. Its records give up all but a small start.
  static void note_stall(const body& copy) noexcept;

 private:
  struct tape;
  class playback;

  bytes in_memory_;
  headers trailers_;
  std::optional<std::uint64_t> size_;
  std::shared_ptr<tape> tape_;
};

}  // namespace xf::http::detail
