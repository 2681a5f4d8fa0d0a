#include <string>

#include "net/internal/native_address.hpp"
#include "net/src/stream_waiters.hpp"

namespace xf::net {
namespace {

using detail::stream_core;
using detail::stream_waiters;
using received = std::optional<bytes>;

class receive_operation : public detail::stream_operation<received> {
 public:
  explicit receive_operation(stream_core& core) : stream_operation(core, &stream_waiters::receives) {}

 protected:
  /// How many bytes of `unread` to give, or nothing if more must come first. Throws to refuse them.
  virtual std::optional<std::size_t> measure(std::string_view unread) {
    return unread.empty() ? std::nullopt : std::optional(unread.size());
  }

 private:
  std::string describe() const override { return with_peer("receive from"); }

  void on_cancel() noexcept override {
    if (core().waiters().receives.is_first(*this)) core().want_input(0);
    stream_operation::on_cancel();
  }

  bool advance() noexcept override {
    if (core().closed_locally()) {
      close();
      return true;
    }
    try {
      if (const auto count = measure(core().input())) {
        resolve(core().take(*count));
        return true;
      }
    } catch (...) {
      fail(xf::detail::current_error());
      return true;
    }
    if (!core().input_over()) return false;
    if (!core().input_finished()) return give_up();
    if (core().input().empty()) {
      resolve(std::nullopt);
    } else {
      fail(detail::error_at("receive from", core().peer(), error_kind::closed,
                            "the peer finished in the middle of a message"));
    }
    return true;
  }
};

class counted_receive final : public receive_operation {
 public:
  counted_receive(stream_core& core, std::size_t count) : receive_operation(core), count_(count) {}

 private:
  std::optional<std::size_t> measure(std::string_view unread) override {
    if (unread.size() >= count_) return count_;
    core().want_input(count_);
    return std::nullopt;
  }

  std::size_t count_;
};

class delimited_receive final : public receive_operation {
 public:
  delimited_receive(stream_core& core, bytes delimiter, std::size_t limit)
      : receive_operation(core), delimiter_(std::move(delimiter)), limit_(std::min(limit, detail::largest_piece)) {}

 private:
  std::optional<std::size_t> measure(std::string_view unread) override {
    // Taking bytes by hand resets the stream's wish, and moves what has been searched.
    if (core().wanted_input() != searched_ + 1) searched_ = 0;
    unread = unread.substr(0, limit_);
    const std::size_t found = unread.find(delimiter_.view(), searched_ - std::min(searched_, delimiter_.size() - 1));
    if (found != std::string_view::npos) return found + delimiter_.size();
    if (unread.size() == limit_) {
      core().want_input(0);
      detail::error_at("receive from", core().peer(), error_kind::range,
                       "no delimiter within " + std::to_string(limit_) + " bytes")
          .raise();
    }
    searched_ = unread.size();
    core().want_input(searched_ + 1);
    return std::nullopt;
  }

  bytes delimiter_;
  std::size_t limit_;
  std::size_t searched_ = 0;
};

}  // namespace

xfuture<received> stream::receive() const {
  stream_core& core = detail::core_of(*this);
  if (core.loop().make_way_for_operation() && !core.input().empty() &&
      (core.waiters_if_any() == nullptr || core.waiters_if_any()->receives.empty())) {
    // The future first, so that no bytes are lost if there is no memory for it.
    xfuture<received> ready = resolved(received());
    const_cast<received&>(ready.get()) = core.take(core.input().size());
    return ready;
  }
  return (new receive_operation(core))->launch_in_order();
}

xfuture<received> stream::receive_exactly(std::size_t count) const {
  stream_core& core = detail::core_of(*this);
  if (count > detail::largest_piece) {
    return failed<received>(error(error_kind::range, "receive_exactly", "the count is more than 1 GiB"));
  }
  return (new counted_receive(core, count))->launch_in_order();
}

xfuture<received> stream::receive_until(bytes delimiter, std::size_t limit) const {
  stream_core& core = detail::core_of(*this);
  if (delimiter.empty())
    return failed<received>(error(error_kind::argument, "receive_until", "the delimiter is empty"));
  return (new delimited_receive(core, std::move(delimiter), limit))->launch_in_order();
}

std::string_view stream::buffer() const { return detail::core_on_its_loop(*this, "buffer").input(); }

std::optional<std::string_view> stream::pullup(std::size_t count) const {
  stream_core& core = detail::core_on_its_loop(*this, "pullup");
  if (count > detail::largest_piece) throw exception(error_kind::range, "pullup", "the count is more than 1 GiB");
  if (core.input().size() >= count) return core.input().substr(0, count);
  core.want_input(count);
  return std::nullopt;
}

std::size_t stream::read(std::span<char> into) const {
  stream_core& core = detail::core_on_its_loop(*this, "read");
  const std::size_t count = core.input().copy(into.data(), into.size());
  consume(count);
  return count;
}

void stream::consume(std::size_t count) const {
  stream_core& core = detail::core_on_its_loop(*this, "consume");
  if (count > core.input().size()) throw exception(error_kind::range, "consume", "there are not so many unread bytes");
  core.consume(count);
  if (core.waiters_if_any() != nullptr) core.notify_soon();
}

}  // namespace xf::net
