#include <xfuture/core/error.hpp>

#include <array>
#include <atomic>
#include <cerrno>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <typeinfo>

#include "core/internal/raising_category.hpp"

namespace xf {

struct detail::error_record {
  error_kind kind;
  std::string_view operation;
  std::string_view message;  // followed by a NUL
  bool counted = false;
};

namespace {

using detail::error_record;

struct counted_record : error_record {
  mutable std::atomic<std::size_t> references{1};
  std::string text;
  std::error_code code;
  std::optional<error> cause;
  std::exception_ptr foreign;
};

constexpr error_record no_memory{error_kind::memory, "", "out of memory"};
constexpr error_record caught_bad_alloc{error_kind::memory, "", "out of memory"};
constexpr error_record was_cancelled{error_kind::cancelled, "", "the operation was cancelled"};
constexpr error_record was_closed{error_kind::closed, "", "the operation ended without a result"};

const counted_record* as_counted(const error_record* record) noexcept {
  return record->counted ? static_cast<const counted_record*>(record) : nullptr;
}

void retain(const error_record* record) noexcept {
  if (const auto* counted = as_counted(record)) counted->references.fetch_add(1, std::memory_order_relaxed);
}

void release(const error_record* record) noexcept {
  const auto* counted = as_counted(record);
  if (counted != nullptr && counted->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete counted;
}

const error_record* make_record(error_kind kind, std::string_view operation, std::string_view message,
                                std::error_code code, const error* cause,
                                const std::exception_ptr& foreign = nullptr) noexcept {
  try {
    auto record = std::make_unique<counted_record>();
    for (const std::string_view part : {operation, message, cause != nullptr ? cause->message() : ""}) {
      if (!part.empty()) record->text.append(record->text.empty() ? "" : ": ").append(part);
    }
    record->kind = kind;
    record->message = record->text;
    record->operation = record->message.substr(0, operation.size());
    record->counted = true;
    record->code = code;
    if (cause != nullptr) record->cause = *cause;
    record->foreign = foreign;
    return record.release();
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

error_kind kind_of_errno(int number) noexcept {
  switch (number) {
    case EINVAL:
    case EBADF:
    case ENOTSOCK:
    case ENAMETOOLONG: return error_kind::argument;
    case ENOMEM:
    case ENOBUFS: return error_kind::memory;
    case ENOENT: return error_kind::not_found;
    case EACCES:
    case EPERM: return error_kind::permission;
    case EAGAIN:
    case EMFILE:
    case ENFILE: return error_kind::again;
    case ETIMEDOUT: return error_kind::timeout;
    case ENOSYS:
    case EOPNOTSUPP:
    case EAFNOSUPPORT: return error_kind::unsupported;
    default: return error_kind::io;
  }
}

const detail::raising_category* raiser_of(const error& failure) noexcept {
  return dynamic_cast<const detail::raising_category*>(&failure.code().category());
}

// Whether raising its error would throw the same again.
bool holds_only_its_error(const exception& thrown) noexcept {
  const detail::raising_category* const raiser = raiser_of(thrown.error());
  return typeid(thrown) == typeid(exception) || (raiser != nullptr && typeid(thrown) == raiser->raised_type());
}

std::optional<error> nested_in(const std::exception& thrown) noexcept {
  const auto* nested = dynamic_cast<const std::nested_exception*>(&thrown);
  if (nested == nullptr || !nested->nested_ptr()) return std::nullopt;
  return error::from_exception(nested->nested_ptr());
}

}  // namespace

std::string_view to_string(error_kind kind) noexcept {
  static constexpr std::array<std::string_view, 14> names = {
      "argument", "range",   "state",     "memory", "io",       "not_found",   "permission",
      "again",    "timeout", "cancelled", "closed", "protocol", "unsupported", "internal"};
  return names[static_cast<std::size_t>(kind)];
}

error::error(error_kind kind, std::string_view operation, std::string_view message, std::error_code code) noexcept
    : record_(make_record(kind, operation, message, code, nullptr)) {}

error::error(error_kind kind, std::string_view operation, std::string_view message, const error& cause) noexcept
    : record_(make_record(kind, operation, message, cause.code(), &cause)) {}

error error::from_errno(std::string_view operation, int number) noexcept {
  try {
    const std::error_code code(number, std::system_category());
    return {kind_of_errno(number), operation, code.message(), code};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

error error::from_exception(const std::exception_ptr& thrown) noexcept {
  if (!thrown) return {error_kind::argument, "error::from_exception", "there is no exception"};
  try {
    std::rethrow_exception(thrown);
  } catch (const exception& own) {
    const error& held = own.error();
    if (holds_only_its_error(own)) return held;
    return error(make_record(held.kind(), "", "", held.code(), &held, thrown));
  } catch (const std::bad_alloc&) {
    return error(&caught_bad_alloc);
  } catch (const std::exception& foreign) {
    const std::optional<error> cause = nested_in(foreign);
    const auto* system = dynamic_cast<const std::system_error*>(&foreign);
    return error(make_record(system != nullptr ? error_kind::io : error_kind::internal, "", foreign.what(),
                             system != nullptr ? system->code() : std::error_code(), cause ? &*cause : nullptr,
                             thrown));
  } catch (...) {
    return error(make_record(error_kind::internal, "", "an exception that is no std::exception", {}, nullptr, thrown));
  }
}

error error::out_of_memory() noexcept { return error(&no_memory); }
error error::cancelled() noexcept { return error(&was_cancelled); }
error error::closed() noexcept { return error(&was_closed); }

error::error(const error& other) noexcept : record_(other.record_) { retain(record_); }

error& error::operator=(const error& other) noexcept {
  error kept(other);
  std::swap(record_, kept.record_);
  return *this;
}

error::~error() { release(record_); }

error_kind error::kind() const noexcept { return record_->kind; }
std::string_view error::operation() const noexcept { return record_->operation; }
std::string_view error::message() const noexcept { return record_->message; }

bool error::is(error_kind kind) const noexcept {
  for (const error* link = this; link != nullptr; link = link->cause()) {
    if (link->kind() == kind) return true;
  }
  return false;
}

std::error_code error::code() const noexcept {
  const auto* counted = as_counted(record_);
  return counted != nullptr ? counted->code : std::error_code();
}

const error* error::cause() const noexcept {
  const auto* counted = as_counted(record_);
  return counted != nullptr && counted->cause ? &*counted->cause : nullptr;
}

void error::raise() const {
  if (record_ == &caught_bad_alloc) throw std::bad_alloc();
  const auto* counted = as_counted(record_);
  if (counted != nullptr && counted->foreign) std::rethrow_exception(counted->foreign);
  if (const detail::raising_category* raiser = raiser_of(*this)) raiser->raise(*this);
  throw exception(*this);
}

bool detail::keeps_foreign_exception(const error& failure) noexcept {
  const auto* counted = as_counted(failure.record_);
  return counted != nullptr && counted->foreign;
}

error detail::current_error() noexcept { return error::from_exception(std::current_exception()); }

}  // namespace xf
