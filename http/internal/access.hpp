#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include <xfuture/http/router.hpp>
#include <xfuture/net/stream.hpp>

#include "http/internal/body_source.hpp"
#include "http/internal/scratch.hpp"

namespace xf::http {
struct principal;
}

namespace xf::http::detail {

using xf::detail::counted;

/// What an `http::request` points to.
struct request_data : xf::detail::pooled {
  request_data() noexcept {}  // NOLINT(modernize-use-equals-default): `new` would zero it before it is initialised
  request_data(const request_data&) = delete;
  request_data& operator=(const request_data&) = delete;
  ~request_data();

  /// Copies both. Returns false if the path has a malformed escape or a NUL.
  bool set_line(std::string_view new_method, std::string_view new_target);
  /// Takes the line of `original`, and all that its server and its routers have noted, but not its typed values.
  void copy_context(const request_data& original);
  /// The request is being passed on. If a pin is held, what it has given out so far must outlast later changes.
  void lend() noexcept;
  /// Leaves `part` as it is, but in other memory, and keeps the memory that views may point into.
  template <class Part>
  void detach_views(Part& part) {
    Part copy = part;
    keep(new typed_slot<Part>(std::move(part)));
    part = std::move(copy);
  }
  /// Adds the wire lines of fields that are not `known`, at the cost of one copy of the others even if they are lent.
  void append_fields(std::string_view lines);
  void keep(slot* replaced) noexcept { replaced->next = std::exchange(retired, replaced); }
  template <class ServerOptions>
  void take_limits(const ServerOptions& options) noexcept {
    max_json_depth = options.max_json_depth;
    max_form_parts = options.max_form_parts;
    max_decoded_body = options.max_decoded_body;
    max_parsed_json = options.max_parsed_json;
  }

  scratch<104> line;  // what the views below point into; it begins with the method, a space and the target
  std::string_view method;
  std::string_view target;
  std::string_view raw_path;
  std::string_view path;
  std::size_t raw_mounted = 0;  // how much of each path the mounts have dropped
  std::size_t mounted = 0;

  xf::detail::byte_buffer route;
  bool route_matched = false;  // false while `route` holds only the prefixes of the mounts above a router that missed
  bool path_evades_route = false;  // a router has found a reading of the path that it would treat differently
  bool fields_are_lent = false;
  bool route_is_lent = false;
  bool has_waiting_filters = false;  // see `filter::before_handler`
  version_code version = version_code::http_1_1;
  std::uint32_t number = 0;  // among the requests of its connection
  std::size_t max_json_depth = 128;
  std::size_t max_parsed_json = std::size_t{64} * 1024 * 1024;
  std::size_t max_form_parts = 1000;
  std::uint64_t max_decoded_body = std::uint64_t{64} * 1024 * 1024;

  xf::detail::byte_buffer protocol;  // of an extended CONNECT
  headers fields;
  body content;
  net::stream connection;
  token draining;
  account_handle account;                 // the one above its own, until that is needed
  counted<shared_code> error_scope;       // the error hooks of the routers that it has passed
  xf::detail::byte_buffer id_line;        // the X-Request-Id field that `request_ids` has given it
  const std::string* listener = nullptr;  // its name, which lasts as long as the process
  // The latest among the slots, for an access log to read while another thread may own the request.
  std::atomic<const principal*> user{nullptr};
  slot* slots = nullptr;
  slot* retired = nullptr;      // what was replaced while it was lent
  xf::detail::use_count users;  // the request, and its pins
};

/// The library's own way into its messages.
struct access {
  static request new_request() { return request(new request_data); }
  static request_data& data_of(const request& message) {
    return message.data_ != nullptr ? *message.data_ : message.data();
  }

  /// Where to charge what the request makes us hold. Null unless it has come to a server. For the request's owner.
  static const account_handle& account_of(const request& message) {
    account_handle& account = data_of(message).account;
    if (account && account->kind() != memory_account::level::request) {
      account = memory_account::make(memory_account::level::request, account);
    }
    return account;
  }

  static void add_slot(request& message, slot* adopted) { message.add_slot(adopted); }

  /// A request that does not own `data`, and must be given back before it ends.
  static request borrow(request_data& data) noexcept { return request(&data); }
  static void give_back(request& borrowed) noexcept { borrowed.data_ = nullptr; }

  static bool is_plain_error(const response& message) noexcept { return message.is_plain_error_; }
  static void mark_plain_error(response& message, bool is_one) noexcept { message.is_plain_error_ = is_one; }
  static bool was_reviewed(const response& message) noexcept { return message.was_reviewed_; }
  static void mark_reviewed(response& message) noexcept { message.was_reviewed_ = true; }
  static finish_hooks& hooks_of(response& message) noexcept { return message.hooks_; }
  static xf::detail::owned<tunnel_task>& tunnel_of(response& message) noexcept { return message.tunnel_; }
  static bool has_sequel(const response& message) noexcept {
    return message.tunnel_ != nullptr || !message.hooks_.empty();
  }
  static void set_source(response& message, const bytes& url, version_code version) noexcept {
    message.url_ = url;
    message.version_ = version;
  }

  static body adopt(body_source* born) noexcept {
    body made;
    made.source_ = counted<body_source>::adopt(born);
    return made;
  }
  /// Null for a body that is in memory.
  static body_source* source_of(const body& content) noexcept { return content.source_.get(); }
  /// For putting a wrapper around the source, so that the body keeps its limits.
  static counted<body_source>& source_handle_of(body& content) noexcept { return content.source_; }
  static bytes& bytes_of(body& content) noexcept { return content.data_; }
  static const bytes& bytes_of(const body& content) noexcept { return content.data_; }
  /// Of a body that is in memory, with its trailers and its limit.
  static body copy_of(const body& content) {
    body copy = content.data_;
    copy.set_trailers(content.trailers());
    copy.buffer_limit_ = content.buffer_limit_;
    copy.from_client_ = content.from_client_;
    return copy;
  }
  /// Whether trailers have been set, and so are known before the body is read.
  static bool has_trailers(const body& content) noexcept { return content.trailers_ != nullptr; }
  static std::size_t buffer_limit_of(const body& content) noexcept { return content.buffer_limit_; }
  static void set_buffer_limit(body& content, std::size_t buffered) noexcept { content.buffer_limit_ = buffered; }
  /// A 413 if it is a request's body.
  static xf::error too_large(const body& content, std::uint64_t limit);
  static void set_client_limit(body& content, std::size_t buffered) noexcept {
    content.buffer_limit_ = buffered;
    content.from_client_ = true;
  }
};

/// The handler for a core that has just been made.
inline handler adopt_handler(handler_core* born) noexcept {
  struct adopting : handler {
    explicit adopting(handler_core* core) noexcept : handler(core_pointer::adopt(core)) {}
  };
  const adopting made(born);
  return static_cast<const handler&>(made);
}

inline handler_core& core_of(const handler& handle) noexcept { return *xf::detail::access::core_of(handle); }

}  // namespace xf::http::detail
