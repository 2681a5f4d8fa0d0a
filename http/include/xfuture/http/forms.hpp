#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/http/request.hpp>

// Each reader undoes the body's Content-Encoding. What is the client's fault is an `http::error`: a 415
// for a body of another type, a 400 for a malformed one, a 413 past a limit, and a 503 if `max_memory` has no room.
namespace xf::http {
namespace detail {
struct multipart_stream;
[[noreturn]] void refuse_missing_field(std::string_view name);
}  // namespace detail

/// The fields of a form, decoded, in order and with repeats.
struct form {
  /// The first field of that name, if there is one, as a string, a number or a bool.
  /// Throws an `http::error` of 400 that names it if it is not a `T`.
  template <detail::parameter T = std::string>
  std::optional<T> find(std::string_view name) const {
    for (const auto& [key, value] : fields) {
      if (key == name) return detail::parse_parameter<T>(value, {"form", name});
    }
    return std::nullopt;
  }
  /// The same, but a missing field is a 400 too.
  template <detail::parameter T = std::string>
  T get(std::string_view name) const {
    std::optional<T> found = find<T>(name);
    if (!found) detail::refuse_missing_field(name);
    return std::move(*found);
  }
  std::vector<std::string> get_all(std::string_view name) const;

  std::vector<std::pair<std::string, std::string>> fields;
};

/// Reads a whole form, URL-encoded or multipart, within `max_buffered_body` and `max_form_parts`. A file's content is
/// its field's value. It takes the body, and does not borrow the request. Cancelling loses what it has read.
xfuture<form> read_form(request& incoming);

/// One field or file of a multipart form. All of its text is the client's. Names are read as browsers, curl and
/// libraries write them: quoted or not, with `%22`, `%0D` and `%0A`, with backslash escapes, or as `filename*`. For an
/// input with no file, a browser sends an empty `filename`.
struct form_part {
  std::string name;
  std::optional<std::string> filename;  ///< nothing if it is no file; it may be any path, so never open it
  std::string content_type;             ///< "text/plain" if none was given
  http::headers headers;
  http::body body;  ///< read it before the next part is asked for; after that, reading fails with `state`
};

/// Reads `multipart/form-data` as it arrives, in memory that does not grow with it. It has one owner, on any thread.
/// No field is skipped in silence: a part outside the boundaries, or text on the line of the last one, is a 400.
class multipart_reader {
 public:
  /// Each takes the request's body, and throws if its type is wrong.
  explicit multipart_reader(request& incoming);
  explicit multipart_reader(request&& incoming) : multipart_reader(incoming) {}
  multipart_reader(multipart_reader&&) noexcept = default;
  multipart_reader& operator=(multipart_reader&&) noexcept = default;
  ~multipart_reader() = default;

  /// Skips what is left of the part before, and gives the next, or nothing once the whole form has come.
  /// Fails with `state` while another call, or a read of a part, is pending. Cancelling loses no later part.
  xfuture<std::optional<form_part>> next();

 private:
  std::shared_ptr<detail::multipart_stream> stream_;
};

/// Whether the request says that its body is `multipart/form-data`.
bool is_multipart(const request& incoming);

/// If the body is compressed, has it decoded as it is read, within `max_decoded_body`, and removes the fields that
/// describe the compressed one. Throws a 415 for a coding that this build does not know. The decoder's window, of
/// up to 16 MiB, counts against `max_memory`.
void decode_body(request& incoming);

}  // namespace xf::http
