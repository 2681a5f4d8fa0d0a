#include <mutex>

#include <xfuture/core/future.hpp>

#include "tls/src/self_signed.hpp"
#include "tls/src/server_settings.hpp"

namespace xf::tls {
namespace detail {

class server_core {
 public:
  server_core(certificate_source::form kind, identity first, server_options options, certificate_chooser choose = {})
      : kind_(kind), first_(std::move(first)), options_(std::move(options)), choose_(std::move(choose)) {
    load();
  }

  void load() {
    const std::lock_guard one_at_a_time(loading_);
    auto loaded = std::make_shared<const server_settings>(kind_, first_, options_, choose_);
    const std::lock_guard guard(mutex_);
    settings_.swap(loaded);
  }

  std::shared_ptr<const server_settings> settings() const {
    const std::lock_guard guard(mutex_);
    return settings_;
  }

  xf::detail::use_count handles;

 private:
  std::mutex loading_;
  const certificate_source::form kind_;
  const identity first_;
  const server_options options_;
  const certificate_chooser choose_;
  mutable std::mutex mutex_;
  std::shared_ptr<const server_settings> settings_;
};

void retain(server_core& core) noexcept { core.handles.add(); }

void release(server_core& core) noexcept {
  if (core.handles.drop()) delete &core;
}

std::unique_ptr<endpoint> make_server_endpoint(const server_context& context, const std::vector<std::string>& alpn) {
  return make_endpoint_with(xf::detail::access::core_of(context)->settings(), encode_alpn(alpn));
}

}  // namespace detail

using form = detail::certificate_source::form;

server_context server_context::from_files(std::string_view cert, std::string_view key, const server_options& options) {
  return server_context(new detail::server_core(form::file, {std::string(cert), std::string(key)}, options));
}

server_context server_context::from_pem(std::string_view cert, std::string_view key, const server_options& options) {
  return server_context(new detail::server_core(form::text, {std::string(cert), std::string(key)}, options));
}

server_context server_context::self_signed(const std::vector<std::string>& names, const server_options& options) {
  const std::vector<std::string> this_machine = {"localhost", "127.0.0.1", "::1"};
  const identity made = detail::make_self_signed(names.empty() ? this_machine : names);
  return from_pem(made.cert, made.key, options);
}

std::string server_context::certificate_pem() const {
  const auto settings = core_->settings();
  return settings->all().empty() ? std::string() : settings->all().front().pem();
}

void server_context::reload() const { core_->load(); }

server_context choosing_context(certificate_chooser choose, const server_options& options) {
  if (!choose) throw exception(error_kind::argument, "choosing_context", "the callable is empty");
  return xf::detail::access::make<server_context>(new detail::server_core(form::file, {}, options, std::move(choose)));
}

std::vector<certificate> certificates_of(const server_context& context) {
  const auto settings = xf::detail::access::core_of(context)->settings();
  std::vector<certificate> all;
  all.reserve(settings->all().size());
  for (const detail::credentials& each : settings->all()) {
    all.push_back(xf::detail::access::make<certificate>(std::shared_ptr<const detail::credentials>(settings, &each)));
  }
  return all;
}

}  // namespace xf::tls
