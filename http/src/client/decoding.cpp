#include <algorithm>
#include <string>

#include "http/internal/access.hpp"
#include "http/src/client/held_connection.hpp"
#include "http/src/client/wrappers.hpp"
#include "http/src/content/decoded_body.hpp"
#include "http/src/content/watched_body.hpp"

namespace xf::http::detail {
namespace {

// Null unless the answer has a whole body whose codings are all known.
std::unique_ptr<coding::decoder> decoder_of(const response& answer, const call_state& call) {
  if (answer.body().size() == 0 || answer.status() == 206 || !answer.header("content-encoding")) return nullptr;
  std::string codings;
  for (const std::string_view each : answer.headers().get_all("content-encoding")) codings.append(each).append(",");
  const body_source* const source = access::source_of(answer.body());
  const account_handle of_body = source != nullptr ? source->account() : account_handle();
  return coding::make_decoder(codings, of_body ? of_body : call.make_account());
}

}  // namespace

void decoding::on_answer(response&& answer) {
  if (call_.settings.on_download && held_connection::in(answer.body()) == nullptr) {
    answer.body() = watched(std::move(answer.body()), call_.settings.on_download);
  }
  if (std::unique_ptr<coding::decoder> decoder = call_.options().decompress ? decoder_of(answer, call_) : nullptr) {
    answer.headers().erase("content-encoding");
    answer.headers().erase("content-length");
    std::uint64_t limit = call_.options().max_decoded_body;
    if (call_.settings.buffered) limit = std::min<std::uint64_t>(limit, call_.settings.max_buffered_body);
    answer.body() = decoded(std::move(answer.body()), std::move(decoder), limit,
                            [method = call_.message.method, where = call_.message.where](const xf::error& fault) {
                              return request_failure(method, where, request_phase::receiving, true, fault);
                            });
  }
  step::on_answer(std::move(answer));
}

}  // namespace xf::http::detail
