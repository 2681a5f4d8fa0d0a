#pragma once

#include <xfuture/http/client.hpp>

#include "http/internal/memory_account.hpp"

namespace xf::http::detail {

/// How one request is to be made: by its own options, or else by the client's. It travels through middleware as one of
/// the request's typed values.
struct call_settings {
  /// Throws for a time that is not positive.
  call_settings(const client_options& usual, const request_options& own, bool reads_all);

  clock::time_point deadline = clock::never;
  clock::duration head_timeout;
  clock::duration body_timeout;
  std::size_t max_buffered_body;
  std::size_t max_redirects;
  decltype(request_options::on_head) on_head;
  progress_callback on_upload;
  progress_callback on_download;
  decltype(request_options::on_phase) on_phase;
  clock::time_point began;  // only with `on_phase`
  account_handle account;   // if the request has come to a server, where it is charged there
  bool buffered;
};

}  // namespace xf::http::detail
