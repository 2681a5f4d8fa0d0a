// What filters leave with a request for later: the calls that wait for its handler, and what a retry carries over.
#include <memory>

#include <xfuture/http/auth.hpp>
#include <xfuture/http/origin.hpp>
#include <xfuture/http/trace.hpp>

#include "http/internal/access.hpp"
#include "http/internal/middleware_notes.hpp"
#include "http/src/handlers/middleware/own_fields.hpp"
#include "http/src/handlers/router/filter.hpp"

namespace xf::http::detail {
namespace {

/// A list, with the latest first.
struct waiting_filter : xf::detail::pooled {
  void call(request& incoming) const {
    if (earlier != nullptr) earlier->call(incoming);
    if (own) own->before_handler(incoming);
  }

  void add_to(request& other) const {
    if (earlier != nullptr) earlier->add_to(other);
    if (own) call_before_handler(other, *own);
  }

  counted<filter> own;
  std::unique_ptr<waiting_filter> earlier;
};

template <class Note>
void copy_note(const request& original, request& copy) {
  if (const Note* const note = original.find<Note>()) copy.set(*note);
}

}  // namespace

void call_before_handler(request& incoming, filter& waiting) {
  std::unique_ptr<waiting_filter> earlier;
  if (auto* const latest = incoming.find<waiting_filter>())
    earlier = std::make_unique<waiting_filter>(std::move(*latest));
  incoming.set(waiting_filter{{}, counted<filter>(&waiting), std::move(earlier)});
  access::data_of(incoming).has_waiting_filters = true;
}

[[gnu::noinline]] void call_waiting_filters(request& incoming) {
  access::data_of(incoming).has_waiting_filters = false;
  const waiting_filter latest = std::move(incoming.get<waiting_filter>());
  latest.call(incoming);
}

void copy_middleware_notes(const request& original, request& copy) {
  copy_note<principal>(original, copy);
  copy_note<origin>(original, copy);
  copy_note<trace>(original, copy);
  copy_note<own_fields>(original, copy);
  if (const auto* const latest = original.find<waiting_filter>()) latest->add_to(copy);
}

}  // namespace xf::http::detail
