#pragma once

#include <xfuture/core/detail/owned.hpp>
#include <xfuture/http/client.hpp>
#include <xfuture/http/server.hpp>

namespace xf::http {

struct test_client_options {
  client_options client = {};  ///< `base_url` is "http://localhost" unless it is set; `dial` and `proxy` are ignored
  server_options server = {};  ///< its limits and `tls`, which the client trusts unless it has a context of its own
};

/// A client whose every request goes to one handler, through the real server and client over in-memory pipes.
/// It lives on this thread's loop. If there is none it makes a test loop, so that timeouts and sleeps take no real
/// time. Only for that thread. Destroying it cancels the handlers that still run.
class test_client : public client {
 public:
  explicit test_client(const handler& app, const test_client_options& options = {});
  ~test_client();

  test_client(const test_client&) = delete;
  test_client& operator=(const test_client&) = delete;

 private:
  struct parts;

  explicit test_client(xf::detail::owned<parts> made);

  xf::detail::owned<parts> parts_;
};

}  // namespace xf::http
