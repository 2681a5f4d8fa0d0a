#pragma once

#include <cstddef>
#include <memory>

#include <xfuture/http/body.hpp>

namespace xf::http::detail {

/// Keeps a request's body so that another upstream can be sent it too: one in memory always, and a streamed one until
/// more than `limit` bytes of it have been read. One copy is read at a time.
class upload_record {
 public:
  upload_record(body content, std::size_t limit);
  upload_record(const upload_record&) = delete;
  upload_record& operator=(const upload_record&) = delete;
  /// The copy that is being read goes on, and keeps nothing more.
  ~upload_record();

  bool is_whole() const noexcept;
  /// The body from its start. Only while `is_whole()`.
  body copy() const;

 private:
  struct tape;
  class playback;

  bytes in_memory_;
  std::shared_ptr<tape> tape_;
};

}  // namespace xf::http::detail
