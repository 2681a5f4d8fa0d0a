#include <xfuture/http/request.hpp>

#include <algorithm>
#include <memory>

#include <xfuture/http/auth.hpp>
#include <xfuture/http/detail/headers_access.hpp>

#include "http/internal/access.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/pairs.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/segments.hpp"
#include "http/src/message/spare_handles.hpp"
#include "http/src/message/target.hpp"

namespace xf::http {
namespace detail {

request_data::~request_data() {
  while (slots != nullptr) delete std::exchange(slots, slots->next);
  while (retired != nullptr) delete std::exchange(retired, retired->next);
  spare_handles::offer(*this);
}

void request_data::lend() noexcept {
  if (users.alone()) return;
  fields_are_lent = route_is_lent = true;
  for (slot* each = slots; each != nullptr; each = each->next) each->is_lent = true;
}

void request_data::append_fields(std::string_view lines) {
  if (!fields_are_lent) return headers_access::append(fields, {lines});
  const std::string_view earlier = headers_access::wire(fields);
  xf::detail::byte_buffer all;
  all.prepare(earlier.size() + lines.size());
  all.append(earlier);
  all.append(lines);
  const known_set known = headers_access::known_among(fields);
  keep(new typed_slot<headers>(std::move(fields)));
  headers_access::adopt(fields, std::move(all), known);
  fields_are_lent = false;
}

bool request_data::set_line(std::string_view new_method, std::string_view new_target) {
  const bool is_plain = is_all<char_class::plain_path>(new_target);
  const bool has_escapes = !is_plain && path_needs_decoding(new_target);
  const std::size_t size = new_method.size() + 1 + new_target.size();
  char* const start = line.room(size + (has_escapes ? new_target.size() : 0));
  char* const space = copy_text(new_method, start);
  *space = ' ';
  char* const end = copy_text(new_target, space + 1);
  const std::string_view kept(space + 1, new_target.size());
  method = {start, new_method.size()};
  target = kept;
  path = raw_path = is_plain && kept.starts_with('/') ? kept : split_target(kept).path;
  if (!has_escapes) return true;
  const std::optional<std::size_t> decoded = decode_path(raw_path, end);
  path = {end, decoded.value_or(0)};
  return decoded.has_value();
}

void request_data::copy_context(const request_data& original) {
  set_line(original.method, original.target);
  raw_mounted = original.raw_mounted;
  mounted = original.mounted;
  route.append(original.route.view());
  route_matched = original.route_matched;
  path_evades_route = original.path_evades_route;
  version = original.version;
  number = original.number;
  take_limits(original);
  protocol.append(original.protocol.view());
  connection = original.connection;
  draining = original.draining;
  account = original.account;
  error_scope = original.error_scope;
  id_line.append(original.id_line.view());
  listener = original.listener;
}

// A pin keeps only what can be looked at. Dropping the body or the connection has effects, which must not wait.
void destroy(request_data* data) noexcept {
  if (data->users.alone()) return delete data;
  data->content = {};
  data->connection = {};
  release(*data);
}

void retain(request_data& data) noexcept { data.users.add(); }

void release(request_data& data) noexcept {
  if (data.users.alone() || data.users.drop()) delete &data;
}

request_pin pin(const request& incoming) { return request_pin(&access::data_of(incoming)); }

void refuse_missing_slot() {
  throw exception(error_kind::state, "request::get", "no value of that type has been set: is its middleware in use?");
}

}  // namespace detail

request::request(std::string_view method, std::string_view target, http::headers fields, http::body content)
    : request(new detail::request_data) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "make a request", fault);
  };
  require(detail::is_token(method), "the method is not a token");
  require(target.starts_with('/') || target == "*" || detail::is_absolute_target(target) ||
              (method == "CONNECT" && detail::is_authority(target, detail::port_rule::required)),
          "the target is neither a path nor an HTTP URL");
  require(detail::is_all<detail::char_class::target>(target),
          "the target holds white space, a control character or a fragment");
  require(data_->set_line(method, target), "the path has a malformed escape or a NUL");
  data_->fields = std::move(fields);
  data_->content = std::move(content);
}

detail::request_data& request::data() const {
  if (data_ == nullptr) throw exception(error_kind::state, "request", "it was moved from");
  return *data_;
}

std::string_view request::method() const { return data().method; }
std::string_view request::target() const { return data().target; }

std::string_view request::path() const {
  const std::string_view rest = data().path.substr(data_->mounted);
  return rest.empty() && data_->mounted != 0 ? "/" : rest;
}

std::string_view request::mount_path() const { return data().path.substr(0, data_->mounted); }

std::string_view request::host() const {
  const std::string_view authority = detail::split_target(target()).authority;
  return authority.empty() ? header("host").value_or("") : authority;
}

std::string_view request::version() const { return to_string(data().version); }

std::string_view request::route() const {
  if (!data().route_matched) return {};
  return data_->route.empty() ? "/" : data_->route.view();  // a mount at the root has no prefix
}

std::string_view request::upgrade_protocol() const {
  if (!data().protocol.empty()) return data_->protocol.view();
  if (data_->version == detail::version_code::http_1_0 || !detail::lists_token(headers(), "connection", "upgrade"))
    return {};
  std::string_view choices = header("upgrade").value_or("");
  return detail::trim(detail::take_until(choices, ','));
}

// The pattern and the path have a segment for a segment, so matching need not store any parameter.
std::string request::path_parameter(std::string_view name) const {
  std::optional<std::string_view> found;
  std::string_view rest_of_path = data().raw_path;
  for (std::string_view pattern = data_->route.view(); !pattern.empty();) {
    const detail::pattern_segment wanted = detail::classify_segment(detail::take_segment(pattern));
    const std::string_view all_the_rest = rest_of_path.substr(std::min<std::size_t>(1, rest_of_path.size()));
    const std::string_view segment = detail::take_segment(rest_of_path);
    if (wanted.kind == detail::segment_kind::literal || wanted.text != name) continue;
    found = wanted.kind == detail::segment_kind::rest ? all_the_rest : segment;
  }
  if (!found) {
    throw exception(error_kind::argument, "request::param",
                    "the route \"" + std::string(route()) + "\" has no {" + std::string(name) + '}');
  }
  return detail::decode_path(*found).value();
}

std::optional<std::string> request::query_parameter(std::string_view name) const {
  const auto found = detail::find_in_query(detail::split_target(target()).query, name);
  if (!found) return std::nullopt;
  return detail::decode_query(*found);
}

std::vector<std::pair<std::string, std::string>> request::queries() const {
  std::vector<std::pair<std::string, std::string>> all;
  detail::query_reader reader(detail::split_target(target()).query);
  while (const auto pair = reader.next()) {
    all.emplace_back(detail::decode_query(pair->name), detail::decode_query(pair->value));
  }
  return all;
}

headers& request::headers() {
  if (data().fields_are_lent) data_->detach_views(data_->fields);
  data_->fields_are_lent = false;
  return data_->fields;
}

const headers& request::headers() const { return data().fields; }

std::optional<std::string_view> request::cookie(std::string_view name) const {
  return detail::find_cookie(headers(), name);
}

std::vector<field> request::cookies() const {
  std::vector<field> all;
  detail::cookie_reader reader(headers());
  while (const auto each = reader.next()) all.push_back(*each);
  return all;
}

body& request::body() { return data().content; }
const body& request::body() const { return data().content; }

net::address request::peer() const { return data().connection.valid() ? data_->connection.peer() : net::address(); }

std::string_view request::listener() const {
  return data().listener != nullptr ? std::string_view(*data_->listener) : std::string_view();
}

std::optional<xf::tls::session> request::tls() const {
  return data().connection.valid() ? xf::tls::session_of(data_->connection) : std::nullopt;
}

token request::draining() const { return data().draining; }

void request::add_slot(detail::slot* adopted) {
  std::unique_ptr<detail::slot> added(adopted);
  detail::slot** place = &data().slots;
  while (*place != nullptr && (*place)->key != added->key) place = &(*place)->next;
  std::unique_ptr<detail::slot> replaced(*place);
  if (replaced != nullptr) added->next = replaced->next;
  *place = added.release();
  if (adopted->key == &detail::slot_key<principal>) {
    adopted->is_lent = true;  // so it stays, even if it is replaced
    data_->user.store(&static_cast<detail::typed_slot<principal>*>(adopted)->value, std::memory_order_release);
  }
  if (replaced != nullptr && replaced->is_lent) data_->keep(replaced.release());
}

detail::slot* request::find_slot(const void* key) const {
  detail::slot* each = data().slots;
  while (each != nullptr && each->key != key) each = each->next;
  return each;
}

}  // namespace xf::http
