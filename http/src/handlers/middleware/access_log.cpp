#include <memory>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/http/auth.hpp>
#include <xfuture/http/middleware.hpp>

#include "access_line.hpp"
#include "http/internal/access.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "log_output.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

using paced = xf::detail::log_writer::paced;

class access_logger final : public detail::filter {
 public:
  explicit access_logger(access_log_options given)
      : options_(std::move(given)), output_(options_.write ? nullptr : detail::log_output::open(options_.file)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& rest,
                                     detail::reply_steps& steps) override {
    auto made = std::make_unique<entry>(*this, incoming);
    entry& logged = *made;
    steps.add(last_step{std::move(made), detail::access::data_of(incoming)});
    if (output_ == nullptr || output_->writer().has_room()) return std::nullopt;
    logged.pacing = paced::no;
    if (rest.leads_to_probe(incoming)) return std::nullopt;
    return pass_when_there_is_room(std::move(incoming), rest, logged);
  }

 private:
  /// It writes its line exactly once: if there has been no response, when it is destroyed.
  struct entry : xf::detail::pooled {
    entry(const access_logger& owner, const request& incoming) : logger(owner), line(incoming, owner.options_.format) {}
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() {
      try {
        if (!is_written) write({.failure = xf::error::cancelled()});
      } catch (...) {
        xf::detail::log_without_waiting(log_level::error, "an access log's line is lost",
                                        xf::detail::current_error().message());
      }
    }

    void write(const send_report& sent) {
      is_written = true;
      const xf::detail::byte_buffer whole = line.finish(sent.body_bytes, !sent.failure);
      if (logger.output_ != nullptr) return logger.output_->writer().add(whole.view(), pacing);
      logger.options_.write(whole.view().substr(0, whole.size() - 1));
    }

    const access_logger& logger;
    detail::access_line line;
    paced pacing = paced::yes;
    bool is_written = false;
  };

  struct last_step {
    void operator()(response& answer) {
      kept->line.note_response(answer);
      note_user();
      detail::access::hooks_of(answer).add(
          [sent = std::move(kept)](const send_report& report) { sent->write(report); });
    }
    void on_cancel(const detail::request_data& asked) const {
      kept->line.note_id(asked.id_line.view());
      note_user();
    }
    void note_user() const {
      if (const principal* const user = data.user.load(std::memory_order_acquire)) kept->line.note_user(user->name);
    }

    std::unique_ptr<entry> kept;
    const detail::request_data& data;
  };

  xfuture<response> pass_when_there_is_room(request incoming, detail::onward rest, entry& logged) const {
    co_await output_->writer().wait_for_room();
    logged.pacing = paced::yes;
    xfuture<response> answer = detail::as_future(rest.pass(request(std::move(incoming))));
    co_return co_await std::move(answer);
  }

  access_log_options options_;
  std::shared_ptr<detail::log_output> output_;  // null if `options_.write` takes the lines
};

}  // namespace

middleware access_log(access_log_options options) {
  detail::require_option(options.file.empty() || !options.write, "access_log", "give a file or write, and not both");
  return detail::make_filter<access_logger>(std::move(options));
}

}  // namespace xf::http
