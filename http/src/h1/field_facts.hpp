#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "http/src/h1/framing.hpp"
#include "http/src/h1/verdict.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h1 {

/// What the fields of a head say about its body and its connection.
/// Faults are only noted, and judged at the end, so that the answer does not depend on how the bytes arrived.
struct field_facts {
  /// The value must have been checked for control characters.
  [[gnu::always_inline]] void note(std::string_view name, std::string_view value) noexcept {
    const detail::known_set field = detail::classify(name);
    if (field == detail::known::none) return;
    if (field == detail::known::host) {
      host_repeated = has(field);
      host = detail::trim(value);
    } else {
      note_list(field, detail::trim(value));
    }
    seen |= field;
  }

  bool has(detail::known_set fields) const noexcept { return (seen & fields) != 0; }
  bool keeps_alive(int minor_version) const noexcept { return !close && (minor_version != 0 || keep_alive); }

  /// Sets `body` if the fields frame one, and refuses whatever two readers could take differently.
  verdict decide_framing(int minor_version, framing& body) const noexcept;

  detail::known_set seen = detail::known::none;
  bool host_repeated = false;
  bool close = false;
  bool keep_alive = false;
  bool upgrade = false;
  bool expects_continue = false;
  bool expects_other = false;
  bool ends_in_chunked = false;
  bool has_other_coding = false;
  std::string_view host;
  std::optional<std::uint64_t> length;
  const char* framing_fault = nullptr;

 private:
  void note_list(detail::known_set field, std::string_view list) noexcept;
  void note_length(std::string_view element) noexcept;
  void note_coding(std::string_view element) noexcept;
  void note_connection_option(std::string_view element) noexcept;
};

}  // namespace xf::http::h1
