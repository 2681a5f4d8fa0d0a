#pragma once

#include <cstdint>
#include <exception>
#include <string_view>
#include <system_error>

namespace xf {

/// What went wrong, in terms that a caller can branch on.
enum class error_kind : std::uint8_t {
  argument,     ///< a value that was passed in is not acceptable
  range,        ///< a size or a count is past its limit
  state,        ///< the call is not allowed here or now
  memory,       ///< an allocation failed
  io,           ///< the system or the peer reported a failure
  not_found,    ///< no such file, name or entry
  permission,   ///< the system refused access
  again,        ///< there is no room now, and a later try may work
  timeout,      ///< a deadline passed
  cancelled,    ///< the producer confirmed a cancellation
  closed,       ///< the producer left without a result, or the object is closed
  protocol,     ///< the peer broke the rules of its protocol
  unsupported,  ///< this build or this system cannot do it
  internal,     ///< a foreign exception, or a fault that fits no other kind
};

/// The enumerator's name, such as "timeout".
std::string_view to_string(error_kind kind) noexcept;

class error;

namespace detail {
struct error_record;
/// Whether `failure` itself, apart from its causes, keeps an exception that is not the library's.
bool keeps_foreign_exception(const error& failure) noexcept;
}  // namespace detail

/// Why something failed. Immutable, cheap to copy, and safe to share between threads.
/// Making one never throws: if there is no memory for it, the result is `out_of_memory()`.
/// The views that it returns are valid while any copy of it is.
class error {
 public:
  /// `operation` says what was tried ("dial 127.0.0.1:80"), and `message` why it failed.
  error(error_kind kind, std::string_view operation, std::string_view message, std::error_code code = {}) noexcept;
  /// An error that was brought about by `cause`. `message` may be empty.
  error(error_kind kind, std::string_view operation, std::string_view message, const error& cause) noexcept;

  /// From an `errno` value, which also decides the kind.
  static error from_errno(std::string_view operation, int number) noexcept;
  /// From a caught exception. A foreign one is kept, and `raise()` throws it as itself.
  static error from_exception(const std::exception_ptr& thrown) noexcept;
  /// These three allocate nothing.
  static error out_of_memory() noexcept;
  static error cancelled() noexcept;
  static error closed() noexcept;

  error(const error& other) noexcept;
  error& operator=(const error& other) noexcept;
  ~error();

  error_kind kind() const noexcept;
  /// Whether this error, or any of its causes, is of that kind.
  bool is(error_kind kind) const noexcept;
  /// The system's or a library's own code, if there is one.
  std::error_code code() const noexcept;
  std::string_view operation() const noexcept;
  /// The whole story in one line: the operation, the reason, and the causes.
  std::string_view message() const noexcept;
  /// Null if there is none.
  const error* cause() const noexcept;

  /// Throws the foreign exception that this error holds, or else an `xf::exception`.
  [[noreturn]] void raise() const;

 private:
  friend bool detail::keeps_foreign_exception(const error& failure) noexcept;

  explicit error(const detail::error_record* record) noexcept : record_(record) {}

  const detail::error_record* record_;
};

/// How an `error` surfaces from `get()` and `co_await`.
class exception : public std::exception {
 public:
  explicit exception(const xf::error& failure) noexcept : error_(failure) {}
  exception(error_kind kind, std::string_view operation, std::string_view message) noexcept
      : error_(kind, operation, message) {}

  const xf::error& error() const noexcept { return error_; }
  const char* what() const noexcept override { return error_.message().data(); }

 private:
  xf::error error_;
};

namespace detail {
/// The exception that is being handled, as an error.
error current_error() noexcept;
}  // namespace detail

}  // namespace xf
