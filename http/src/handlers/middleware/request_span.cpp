#include "request_span.hpp"

#include <memory>
#include <string>

#include <xfuture/core/span.hpp>

#include "http/internal/access.hpp"
#include "http/src/handlers/router/route_watch.hpp"
#include "http/src/message/reason.hpp"
#include "parts.hpp"

namespace xf::http::detail {
namespace {

class request_span : public xf::detail::pooled {
 public:
  request_span(request& incoming, const xf::detail::current_span& own, std::string_view parent_id)
      : route_(incoming), method_(known_methods[index_of_method(incoming.method())]) {
    const bool is_known = method_ != known_methods.back();
    if (!is_known) method_ = "HTTP";
    span_ = xf::detail::trace_access::start_server_span(own, parent_id, method_);
    span_.set("http.request.method", is_known ? method_ : "_OTHER");
    span_.set("http.request.id", own.request_id());
    // The query is left out, since it may hold secrets.
    span_.set("url.path", access::data_of(incoming).raw_path);
    span_.set("url.scheme", is_secure(incoming) ? "https" : "http");
    span_.set("network.protocol.version", incoming.version().substr(incoming.version().find('/') + 1));
    if (const std::string client(client_of(incoming).host()); !client.empty()) span_.set("client.address", client);
  }
  request_span(const request_span&) = delete;
  request_span& operator=(const request_span&) = delete;

  ~request_span() {
    span_.set("http.response.status_code", status_);
    if (const bytes pattern = route_.pattern(); !pattern.empty()) {
      span_.set("http.route", pattern.view());
      try {
        span_.set_name(std::string(method_).append(" ").append(pattern.view()));
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): its method alone names it
      }
    }
    span_.end();
  }

  void note_status(int status) noexcept {
    status_ = status;
    if (status >= 500) span_.fail(reason_phrase(status));
  }
  void note_sending(const send_report& sent) noexcept {
    if (sent.failure) span_.fail(*sent.failure);
  }

 private:
  route_watch route_;
  std::string_view method_;
  span span_;
  int status_ = 499;
};

}  // namespace

void record_span(request& incoming, const xf::detail::current_span& own, std::string_view parent_id,
                 reply_steps& steps) {
  steps.add([recorded = std::make_unique<request_span>(incoming, own, parent_id)](response& answer) mutable {
    recorded->note_status(answer.status());
    access::hooks_of(answer).add([kept = std::move(recorded)](const send_report& sent) { kept->note_sending(sent); });
  });
}

}  // namespace xf::http::detail
