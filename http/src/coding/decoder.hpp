#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "http/internal/memory_account.hpp"

// The content codings, as machines that do no I/O.
namespace xf::http::coding {

struct step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
};

/// Undoes the codings of one body, in memory that does not grow with it.
class decoder {
 public:
  explicit decoder(detail::account_handle account) noexcept : account_(std::move(account)) {}
  decoder(const decoder&) = delete;
  decoder& operator=(const decoder&) = delete;
  virtual ~decoder() = default;

  /// Takes some of `input`, which may be empty, and fills some of `output`. Call it until it does neither and no
  /// input is left. Throws a `protocol` error if the input is malformed, and the account's refusal if that is full.
  virtual step decode(std::string_view input, std::span<char> output) = 0;
  /// Whether the body is whole if the input ends here.
  virtual bool finished() const noexcept = 0;
  /// Whether decoding `input` may take far longer than filling the output does.
  virtual bool may_take_long(std::string_view /*input*/) const noexcept { return false; }
  /// Its state is charged to this.
  const detail::account_handle& account() const noexcept { return account_; }

 private:
  detail::account_handle account_;
};

/// For a list as in Content-Encoding. Null if there is nothing to undo, or this build does not know one of them.
/// Throws a `protocol` error for a list of more than four.
std::unique_ptr<decoder> make_decoder(std::string_view codings, const detail::account_handle& account = {});

/// The codings that this build knows, as a list for Accept-Encoding.
std::string_view decodable() noexcept;

}  // namespace xf::http::coding
