#include "http/src/listening/open_listener.hpp"

#include "net/internal/listener_core.hpp"

namespace xf::http::detail {

open_listener::open_listener(net::detail::listening_socket socket, std::string key, origin source)
    : local_(socket.local()),
      key_(std::move(key)),
      origin_(source),
      spare_(duplicate(socket.get())),
      file_(is_given() ? "" : socket_file_of(local_)),
      socket_(std::move(socket)) {
  socket_->keep_file();
  if (source == origin::inherited) socket_->count_as_own();
}

open_listener::open_listener(const net::listener& given, std::string key)
    : local_(given.local()),
      key_(std::move(key)),
      origin_(origin::given),
      does_tls_(xf::detail::access::core_of(given)->is_secure()),
      listener_(given) {}

std::shared_ptr<const site> open_listener::where() const noexcept {
  const std::lock_guard guard(mutex_);
  return site_;
}

std::shared_ptr<const site> open_listener::site_for(const endpoint& wanted) const {
  site next{local_, wanted.tls, wanted.proxy_protocol_from, wanted.tls || does_tls_, nullptr, wanted.on_connection};
  const std::shared_ptr<const site> now = where();
  const bool speaks_the_same = now && now->is_secure == next.is_secure && !now->on_connection == !next.on_connection;
  next.name = speaks_the_same ? now->name : std::make_shared<site_name>(wanted.name);
  return std::make_shared<const site>(std::move(next));
}

void open_listener::set_site(std::shared_ptr<const site> next) noexcept {
  const std::lock_guard guard(mutex_);
  site_.swap(next);
}

net::listener open_listener::listener() const noexcept {
  const std::lock_guard guard(mutex_);
  return listener_;
}

std::optional<net::detail::listening_socket> open_listener::take_socket() noexcept {
  const std::lock_guard guard(mutex_);
  std::optional<net::detail::listening_socket> taken = std::move(socket_);
  socket_.reset();
  return taken;
}

descriptor open_listener::copy_of_socket() const {
  const std::lock_guard guard(mutex_);
  return spare_ ? duplicate(spare_.get()) : descriptor();
}

void open_listener::keep_file() noexcept {
  const std::lock_guard guard(mutex_);
  file_.clear();
}

// A predecessor that has not been relieved goes on listening there.
void open_listener::remove_file() noexcept {
  const std::lock_guard guard(mutex_);
  if (!file_.empty() && (origin_ != origin::inherited || !is_on_trial())) ::unlink(file_.c_str());
  file_.clear();
}

void open_listener::stop() noexcept {
  remove_file();
  stop_.promise.resolve();
}

xfuture<void> open_listener::close() {
  const net::listener given = listener();
  let_go();
  if (given.valid()) closing_ = given.close();
  return closing_;
}

void open_listener::let_go() noexcept {
  remove_file();
  net::listener dropped;  // after the unlock, since that may run the program's code
  const std::lock_guard guard(mutex_);
  socket_.reset();
  spare_ = {};
  dropped = std::exchange(listener_, {});
}

}  // namespace xf::http::detail
