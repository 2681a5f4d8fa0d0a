// Compressed bodies.
#define ZLIB_CONST
#include <zlib.h>
#ifdef XFUTURE_HAS_BROTLI
#include <brotli/encode.h>
#endif
#ifdef XFUTURE_HAS_ZSTD
#include <zstd.h>
#endif

#include "http/src/coding/decoder.hpp"
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

std::string deflated(std::string_view plain, int window_bits) {
  z_stream state{};
  deflateInit2(&state, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&state, plain.size()), '\0');
  state.next_in = reinterpret_cast<const Bytef*>(plain.data());
  state.avail_in = static_cast<uInt>(plain.size());
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = static_cast<uInt>(packed.size());
  deflate(&state, Z_FINISH);
  packed.resize(state.total_out);
  deflateEnd(&state);
  return packed;
}

std::string gzipped(std::string_view plain) { return deflated(plain, MAX_WBITS + 16); }

struct encoding {
  std::string name;
  std::string (*pack)(std::string_view);
};

std::vector<encoding> encodings() {
  std::vector<encoding> all = {
      {"gzip", gzipped},
      {"X-GZIP", [](std::string_view plain) { return gzipped(plain.substr(0, 5)) + gzipped(plain.substr(5)); }},
      {"deflate", [](std::string_view plain) { return deflated(plain, MAX_WBITS); }},
      {"Deflate", [](std::string_view plain) { return deflated(plain, -MAX_WBITS); }},
      {"deflate, identity, gzip", [](std::string_view plain) { return gzipped(deflated(plain, MAX_WBITS)); }},
  };
#ifdef XFUTURE_HAS_BROTLI
  all.push_back({"br", [](std::string_view plain) {
                   std::size_t size = BrotliEncoderMaxCompressedSize(plain.size());
                   std::string packed(size, '\0');
                   BrotliEncoderCompress(2, 22, BROTLI_MODE_GENERIC, plain.size(),
                                         reinterpret_cast<const std::uint8_t*>(plain.data()), &size,
                                         reinterpret_cast<std::uint8_t*>(packed.data()));
                   return packed.substr(0, size);
                 }});
#endif
#ifdef XFUTURE_HAS_ZSTD
  all.push_back({"zstd", [](std::string_view plain) {
                   std::string packed(ZSTD_compressBound(plain.size()), '\0');
                   return packed.substr(0, ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
                 }});
#endif
  return all;
}

/// Answers with the request's body, under the coding that the query names.
response labelled(request req) {
  return response(200, std::move(req.body())).with_header("Content-Encoding", req.query("as").value());
}

std::string as(const std::string& coding) { return "/?" + encode_query({{"as", coding}}); }

}  // namespace

TEST_CASE("a decoder gives the same bytes wherever its input and its output are cut") {
  const std::string plain = pattern(300);
  for (const encoding& each : encodings()) {
    const std::string packed = each.pack(plain);
    for (std::size_t cut = 0; cut <= packed.size(); ++cut) {
      const std::unique_ptr<coding::decoder> decoder = coding::make_decoder(each.name);
      std::string room(1 + (cut % 7 * 50), '\0');
      std::string decoded;
      for (std::string_view input : {std::string_view(packed).substr(0, cut), std::string_view(packed).substr(cut)}) {
        for (bool moved = true; moved || !input.empty();) {
          const coding::step done = decoder->decode(input, room);
          input.remove_prefix(done.consumed);
          decoded.append(room, 0, done.produced);
          moved = done.consumed + done.produced != 0;
        }
      }
      if (decoded != plain || !decoder->finished()) FAIL(each.name << " at " << cut);
    }
  }
}

TEST_CASE("a compressed body is decoded, and fails if it is cut short or damaged") {
  const memory_site client(each_version(), labelled);
  const std::string plain = pattern(200'000);
  for (const encoding& each : encodings()) {
    CAPTURE(each.name);
    const std::string packed = each.pack(plain);
    const response got = client.post(as(each.name), packed).get();
    CHECK((got.text() == plain));
    CHECK_FALSE(got.header("content-encoding"));
    CHECK_FALSE(got.header("content-length"));
    CHECK((client.stream("POST", as(each.name), packed).get().body().read_all().get() == plain));
    CHECK(summary_of(client.post(as(each.name), packed.substr(0, packed.size() - 1))) == "protocol, receiving, sent");
    CHECK(summary_of(client.post(as(each.name), std::string(40, '\xff'))) == "protocol, receiving, sent");
    CHECK(client.post(as(each.name), pieces({})).get().text().empty());
  }
}

TEST_CASE("a gzip body may lack its whole trailer, and no other part") {
  const memory_site client(GENERATE(version::http1, version::http2), labelled);
  const std::string plain = pattern(GENERATE(0, 100, 300'000));
  const std::string packed = gzipped(plain);
  const auto without = [&](std::size_t count) { return packed.substr(0, packed.size() - count); };
  CHECK((client.post(as("gzip"), without(8)).get().text() == plain));
  CHECK((client.post(as("gzip"), gzipped("a") + without(8)).get().text() == "a" + plain));
  CHECK((client.post(as("gzip, gzip"), gzipped(without(8))).get().text() == plain));
  CHECK((client.post(as("gzip"), pieces({without(9), packed.substr(packed.size() - 9, 1)})).get().text() == plain));
  for (const std::size_t count : {1, 4, 7, 9, 10, 11}) {
    CAPTURE(count);
    CHECK(summary_of(client.post(as("gzip"), without(count))) == "protocol, receiving, sent");
  }
  CHECK(summary_of(client.post(as("gzip"), without(8) + "12345678")) == "protocol, receiving, sent");
  // The second member is cut where the blocks of the first ended.
  const std::string longer = gzipped(pattern(400'000)).substr(0, packed.size() - 8);
  CHECK(summary_of(client.post(as("gzip"), packed + longer)) == "protocol, receiving, sent");
}

TEST_CASE("a compression bomb fails at the limit, buffered or streamed") {
  const memory_site client(version::http1, labelled, {.max_buffered_body = 100'000, .max_decoded_body = 1'000'000});
  const std::string zeros(4'000'000, '\0');
  for (const encoding& each : encodings()) {
    CAPTURE(each.name);
    const std::string bomb = each.pack(zeros);
    CHECK_THAT(std::string(failure_of(client.post(as(each.name), bomb)).message()),
               EndsWith("larger than 100000 bytes"));
    response streamed = client.stream("POST", as(each.name), bomb).get();
    CHECK(piece_of(streamed).size() <= 65536);
    CHECK(summary_of(streamed.body().read_all(zeros.size())) == "range, receiving, sent");
  }
}

TEST_CASE("a decoder and what it makes count towards max_memory, however small the compressed body is") {
  const memory_site client(version::http1, labelled, {.max_memory = 1'000'000});
  const memory_site tiny(version::http1, labelled, {.max_memory = 20'000});
  for (const encoding& each : encodings()) {
    CAPTURE(each.name);
    const std::string bomb = each.pack(std::string(1'000'000, '\0'));
    const xf::error whole = failure_of(client.post(as(each.name), bomb));
    CHECK(summary_of(whole) == "again, receiving, sent");
    CHECK(contains(whole.message(), "max_memory"));
    CHECK(thrown_kind([&] { tiny.stream("POST", as(each.name), bomb).get().body().read().get(); }) == "again");
  }
}

TEST_CASE("a body may have four codings, and decode to exactly the limit") {
  const memory_site client(version::http1, labelled, {.max_decoded_body = 1000});
  const auto streamed = [&](std::size_t size) {
    const std::string packed = gzipped(gzipped(gzipped(gzipped(std::string(size, 'x')))));
    return thrown_kind([&] { client.stream("POST", as("gzip,gzip,gzip,gzip"), packed).get().body().read_all().get(); });
  };
  CHECK(streamed(1000) == "none");
  CHECK(streamed(1001) == "range");
}

TEST_CASE("compressed data that decodes to nothing cannot go on for ever") {
  const memory_site client(version::http1, labelled, {.max_decoded_body = 100'000});
  const bytes padding = std::string(1'000'000, '\0');
  const auto endless = [&](body_writer out) -> xfuture<void> {
    co_await out.write(gzipped("a"));
    for (;;) co_await out.write(padding);
  };
  CHECK(summary_of(client.post(as("gzip"), body::from_writer(endless))) == "range, receiving, sent");

  std::string layered = gzipped(gzipped("a"));
  const std::string member = gzipped(padding.view());
  for (int count = 0; count < 40; ++count) layered += member;
  CHECK(summary_of(client.post(as("gzip, gzip, gzip"), gzipped(layered))) == "protocol, receiving, sent");
  CHECK(summary_of(client.post(as("gzip,gzip,gzip,gzip,gzip"), "x")) == "protocol, receiving, sent");
}

TEST_CASE("a coding that is unknown, or not wanted, is left alone") {
  const memory_site decoding(version::http1, labelled);
  const response unknown = decoding.post(as("gzip, rot13"), "abc").get();
  CHECK(unknown.text() == "abc");
  CHECK(unknown.header("content-encoding") == "gzip, rot13");
  const memory_site plain(version::http1, labelled,
                          GENERATE(client_options{.decompress = false}, client_options{.raw = true}));
  CHECK(plain.post(as("gzip"), gzipped("abc")).get().text() == gzipped("abc"));
}

}  // namespace xf::http::client_test
