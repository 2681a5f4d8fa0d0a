#include <xfuture/http/test_client.hpp>

#include <xfuture/core.hpp>
#include <xfuture/core/test_loop.hpp>

#include "http/src/server/worker.hpp"

namespace xf::http {
namespace {

struct memory_server {
  explicit memory_server(server_options given) : options(std::move(given)), serving(this_loop(), options) {}

  xfuture<net::stream> connect(const net::dial_options& dialling) {
    if (this_loop() != serving.handle()) throw exception(error_kind::state, "test_client", "it is for one thread");
    auto [near, far] = net::make_pipe(dialling.stream);
    serving.expect_connection();
    serving.adopt(std::move(far), {.security = options.tls, .is_secure = options.tls.has_value()});
    return resolved(std::move(near));
  }

  const server_options options;
  detail::worker serving;
  promise_and_future<void> never_drains = make_promise<void>();
};

xfuture<void> serve_in_memory(std::shared_ptr<memory_server> kept, handler app) {
  co_await kept->serving.run(app, kept->never_drains.future);
}

}  // namespace

struct test_client::parts {
  parts(const handler& app, const test_client_options& given) : options(given.client) {
    if (xf::detail::this_thread.loop == nullptr) own_loop.emplace();
    const auto target = std::make_shared<memory_server>(given.server);
    const std::optional<tls::server_context>& security = given.server.tls;
    if (options.base_url.empty()) options.base_url = security ? "https://localhost" : "http://localhost";
    if (security && !options.tls) options.tls.emplace(tls::client_options{.ca_pem = security->certificate_pem()});
    options.proxy = "";
    options.dial = [target](std::string_view /*where*/, const net::dial_options& how) { return target->connect(how); };
    running = serve_in_memory(target, app);
  }
  parts(const parts&) = delete;
  parts& operator=(const parts&) = delete;
  ~parts() { running.cancel(); }

  std::optional<test_loop> own_loop;
  client_options options;
  xfuture<void> running;
};

test_client::test_client(const handler& app, const test_client_options& options)
    : test_client(std::make_unique<parts>(app, options)) {}

test_client::test_client(xf::detail::owned<parts> made) : client(made->options), parts_(std::move(made)) {}

test_client::~test_client() = default;

}  // namespace xf::http
