#include "http/src/handlers/middleware/own_fields.hpp"

#include "http/internal/access.hpp"
#include "http/src/message/escape.hpp"
#include "http/src/message/known_fields.hpp"
#include "parts.hpp"

namespace xf::http::detail {
namespace {

class body_without_trailers final : public counted_source {
 public:
  body_without_trailers(counted<body_source> inner, const field_names& dropped)
      : inner_(std::move(inner)), dropped_(dropped) {}

  headers trailers() const override {
    const headers all = inner_->trailers();
    headers kept;
    for (const field each : all) {
      if (!dropped_.contains(each.name)) kept.add(each.name, each.value);
    }
    return kept;
  }

  xfuture<piece> read() override { return inner_->read(); }
  std::optional<std::uint64_t> size() const noexcept override { return inner_->size(); }
  std::optional<loop_handle> home() const noexcept override { return inner_->home(); }
  account_handle account() const noexcept override { return inner_->account(); }
  bytes give_gathered(bytes whole, memory_charge charge) override {
    return inner_->give_gathered(std::move(whole), std::move(charge));
  }
  void note_use(body_use use) noexcept override { inner_->note_use(use); }
  any_future stop() noexcept override { return inner_->stop(); }
  void set_limits(std::optional<std::uint64_t> size, std::optional<clock::duration> stall) noexcept override {
    inner_->set_limits(size, stall);
  }
  void note_draining(const token& notice) override { inner_->note_draining(notice); }
  void expect_room(std::size_t size) noexcept override { inner_->expect_room(size); }

 private:
  counted<body_source> inner_;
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

bool reads_as_starting_with(std::string_view name, std::string_view start) noexcept {
  const auto folded = [](char c) { return is_letter(c) || is_digit(c) ? to_lower(c) : '-'; };
  return std::ranges::equal(name.substr(0, start.size()), start, {}, folded, folded);
}

bool field_names::contains(std::string_view name, std::size_t mark) const noexcept {
  for (std::string_view rest = list_.view().substr(mark); !rest.empty();) {
    const std::string_view each = take_until(rest, ',');
    if (each.size() == name.size() && reads_as_starting_with(name, each)) return true;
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
    source = counted<body_source>::adopt(new body_without_trailers(source, names));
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
