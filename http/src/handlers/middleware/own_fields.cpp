#include "http/src/handlers/middleware/own_fields.hpp"

#include "http/internal/access.hpp"
#include "http/src/content/wrapping_source.hpp"
#include "http/src/message/known_fields.hpp"
#include "parts.hpp"

namespace xf::http::detail {
namespace {

class body_without_trailers final : public wrapping_source {
 public:
  body_without_trailers(body streamed, const field_names& dropped)
      : wrapping_source(std::move(streamed)), dropped_(dropped) {}

  headers trailers() const override {
    const headers all = wrapping_source::trailers();
    headers kept;
    for (const field each : all) {
      if (!dropped_.contains(each.name)) kept.add(each.name, each.value);
    }
    return kept;
  }

 private:
  field_names dropped_;
};

void add_connection_without(headers& into, std::string_view options, const field_names& names) {
  xf::detail::byte_buffer kept;
  while (!options.empty()) {
    const std::string_view option = trim(take_until(options, ','));
    if (option.empty() || names.contains(option)) continue;
    kept.append(kept.empty() ? "" : ", ");
    kept.append(option);
  }
  if (!kept.empty()) into.add("Connection", kept.view());
}

}  // namespace

bool field_names::contains(std::string_view name, std::size_t mark) const noexcept {
  for (std::string_view rest = list_.view().substr(mark); !rest.empty();) {
    if (reads_as(name, take_until(rest, ','))) return true;
  }
  return false;
}

void replace_fields(request& incoming, const field_names& names, std::string_view fresh) {
  if (names.empty()) return;
  std::string_view sent = headers_access::wire(std::as_const(incoming).headers());
  headers kept;
  headers_access::reserve(kept, sent.size() + fresh.size());
  while (!sent.empty()) {
    const std::string_view line = take_line(sent);
    const std::string_view name = name_of(line);
    const known_set kind = classify(name);
    if (kind == known::connection) {
      add_connection_without(kept, value_of(line, name.size()), names);
    } else if (!names.contains(name)) {
      headers_access::append(kept, {line, kind});
    }
  }
  while (!fresh.empty()) {
    const std::string_view line = take_line(fresh);
    headers_access::append(kept, {line, classify(name_of(line))});
  }
  incoming.headers() = std::move(kept);

  own_fields* const earlier = incoming.find<own_fields>();
  (earlier != nullptr ? *earlier : incoming.set(own_fields())).add(names);
  if (counted<body_source>& source = access::source_handle_of(incoming.body())) {
    body inner;
    access::source_handle_of(inner) = source;
    source = counted<body_source>::adopt(new body_without_trailers(std::move(inner), names));
  }
}

void require_changeable(std::string_view name, std::string_view middleware_name) {
  headers().add(name, "");  // refuses a name that cannot be sent
  field_names fixed;
  for (const char* each : {"connection", "content-length", "host", "transfer-encoding", "upgrade"}) fixed.add(each);
  require_option(!fixed.contains(name), middleware_name,
                 std::string(name) + " cannot be changed, since it frames the message or names its host");
}

}  // namespace xf::http::detail
