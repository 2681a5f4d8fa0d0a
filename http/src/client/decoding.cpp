#include <algorithm>
#include <string>

#include <xfuture/core/continuation.hpp>

#include "http/internal/access.hpp"
#include "http/src/client/call.hpp"
#include "http/src/client/tunnel.hpp"
#include "http/src/content/decoded_body.hpp"

namespace xf::http::detail {
namespace {

// If the answer's codings are all known, it loses the fields that describe the encoded body.
void decode(const call& request, response& answer) {
  headers& fields = answer.headers();
  if (answer.body().size() == 0 || answer.status() == 206 || !fields.contains("content-encoding")) return;
  std::string codings;
  for (const std::string_view each : fields.get_all("content-encoding")) codings.append(each).append(",");
  std::unique_ptr<coding::decoder> decoder = coding::make_decoder(codings);
  if (decoder == nullptr) return;
  fields.erase("content-encoding");
  fields.erase("content-length");

  std::uint64_t limit = request.options().max_decoded_body;
  if (request.settings.buffered) limit = std::min<std::uint64_t>(limit, request.settings.max_buffered_body);
  answer.body() = decoded(std::move(answer.body()), std::move(decoder), limit,
                          [method = request.message.method, where = request.message.where](const xf::error& fault) {
                            return request_failure(method, where, request_phase::receiving, true, fault);
                          });
}

}  // namespace

xfuture<response> send_and_decode(const call_handle& request) {
  if (!request->options().decompress && !request->settings.buffered) return send_with_redirects(request);
  return send_with_redirects(request).then([request](response answer) {
    try {
      if (request->options().decompress) decode(*request, answer);
    } catch (...) {
      const xf::error failure = request->failure(xf::detail::current_error());
      answer.body() = {};
      if (!request->released.valid()) return failed<response>(failure);
      return request->released.then([failure] { return failed<response>(failure); });
    }

    const bool is_small = answer.body().in_memory() && answer.text().size() <= request->settings.max_buffered_body;
    const bool is_done = !request->settings.buffered || is_small || holds_tunnel(answer.body());
    return is_done ? resolved(std::move(answer)) : read_whole_body(request, std::move(answer));
  });
}

}  // namespace xf::http::detail
