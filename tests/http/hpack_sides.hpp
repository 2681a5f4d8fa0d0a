#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "http/src/h2/frame.hpp"
#include "http/src/h2/hpack.hpp"
#include "tests/support/exact_copy.hpp"

// Our HPACK and nghttp2's, in the same terms. Each side keeps its tables from block to block.
namespace xf::http::testing {

using field_list = std::vector<std::pair<std::string, std::string>>;

inline std::string_view text_of(const std::uint8_t* start, std::size_t size) {
  return {reinterpret_cast<const char*>(start), size};
}

inline const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

/// They point into `fields`.
inline std::vector<nghttp2_nv> for_nghttp2(const field_list& fields) {
  std::vector<nghttp2_nv> all;
  all.reserve(fields.size());
  for (const auto& [name, value] : fields) {
    all.push_back({const_cast<std::uint8_t*>(bytes_of(name)), const_cast<std::uint8_t*>(bytes_of(value)), name.size(),
                   value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  return all;
}

class our_hpack {
 public:
  /// The decoder at the other end allows a table of that size.
  void limit_encoder(std::size_t size) { encoder_.set_limit(size); }

  std::string encode(const field_list& fields) {
    xf::detail::byte_buffer block;
    encoder_.begin_block(block);
    for (const auto& [name, value] : fields) encoder_.add(block, {name, value});
    return std::string(block.view());
  }

  /// Nothing if the block is malformed.
  std::optional<field_list> decode(std::string_view block) try {
    const xf::test::exact_copy copy(block);
    field_list fields;
    for (h2::hpack_decoder decoder(table_, copy.view()); !decoder.done();) {
      const field next = decoder.next();
      fields.emplace_back(next.name, next.value);
    }
    return fields;
  } catch (const h2::connection_error&) {
    return std::nullopt;
  }

 private:
  h2::hpack_encoder encoder_;
  h2::hpack_table table_;
};

class their_hpack {
 public:
  their_hpack() {
    if (nghttp2_hd_deflate_new(&encoder_, 4096) != 0 || nghttp2_hd_inflate_new(&decoder_) != 0) throw std::bad_alloc();
  }
  their_hpack(const their_hpack&) = delete;
  their_hpack& operator=(const their_hpack&) = delete;
  ~their_hpack() {
    nghttp2_hd_deflate_del(encoder_);
    nghttp2_hd_inflate_del(decoder_);
  }

  void limit_encoder(std::size_t size) { nghttp2_hd_deflate_change_table_size(encoder_, size); }
  /// It then insists that the next block starts by making the table that small.
  void limit_decoder(std::size_t size) { nghttp2_hd_inflate_change_table_size(decoder_, size); }

  std::string encode(const field_list& fields) {
    const std::vector<nghttp2_nv> all = for_nghttp2(fields);
    std::vector<std::uint8_t> block(nghttp2_hd_deflate_bound(encoder_, all.data(), all.size()));
    const auto size = nghttp2_hd_deflate_hd(encoder_, block.data(), block.size(), all.data(), all.size());
    if (size < 0) throw std::bad_alloc();
    return std::string(text_of(block.data(), static_cast<std::size_t>(size)));
  }

  std::optional<field_list> decode(std::string_view block) {
    field_list fields;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv next{};
      const auto used = nghttp2_hd_inflate_hd2(decoder_, &next, &flags, bytes_of(block), block.size(), 1);
      if (used < 0) return std::nullopt;
      block.remove_prefix(static_cast<std::size_t>(used));
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      fields.emplace_back(text_of(next.name, next.namelen), text_of(next.value, next.valuelen));
    }
    nghttp2_hd_inflate_end_headers(decoder_);
    return fields;
  }

 private:
  nghttp2_hd_deflater* encoder_ = nullptr;
  nghttp2_hd_inflater* decoder_ = nullptr;
};

}  // namespace xf::http::testing
