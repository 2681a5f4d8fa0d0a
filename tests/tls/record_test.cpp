// What an established stream does with records, and what that costs.
#include <openssl/err.h>

#include "tests/support/heap.hpp"
#include "tests/tls/helpers.hpp"

namespace {

struct call_counts {
  int reads = 0;
  int writes = 0;
  int buffer_releases = 0;
  int error_clearings = 0;
};

// Only the library makes the first three calls: `manual_client` uses other functions.
thread_local call_counts calls;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names
extern "C" {
int __real_SSL_read(SSL* ssl, void* into, int size);
int __real_SSL_write(SSL* ssl, const void* data, int size);
int __real_SSL_free_buffers(SSL* ssl);
void __real_ERR_clear_error();

int __wrap_SSL_read(SSL* ssl, void* into, int size) {
  ++calls.reads;
  return __real_SSL_read(ssl, into, size);
}
int __wrap_SSL_write(SSL* ssl, const void* data, int size) {
  ++calls.writes;
  return __real_SSL_write(ssl, data, size);
}
int __wrap_SSL_free_buffers(SSL* ssl) {
  ++calls.buffer_releases;
  return __real_SSL_free_buffers(ssl);
}
void __wrap_ERR_clear_error() {
  ++calls.error_clearings;
  __real_ERR_clear_error();
}
}
// NOLINTEND(readability-identifier-naming)

namespace xf::tls::test {
namespace {

using enum net::stream_condition;

constexpr std::size_t record_header = 5;

/// A server's stream, and the client at its other end.
struct link {
  explicit link(int version = TLS1_3_VERSION, const net::stream_options& options = {})
      : link(net::make_pipe(options), version) {}
  link(stream_pair ends, int version) : client(std::move(ends.first), version) {
    static const server_context context = server_of();
    const auto accepting = accept(std::move(ends.second), context);
    REQUIRE(client.shake_hands());
    server = value(accepting);
  }

  void carry(const std::string& records) const { value(client.wire.send(records)); }
  std::string close_notify() const {
    SSL_shutdown(client.ssl());
    return client.take_records();
  }

  manual_client client;
  stream server;
};

int each_version() { return GENERATE(TLS1_2_VERSION, TLS1_3_VERSION); }

TEST_CASE("records are read right wherever they are cut, and however long the pause") {
  const test_loop own;
  const link both(each_version());
  for (std::size_t cut = 1, size = 2; cut < size; ++cut) {
    std::string records = both.client.encrypt("first ");
    records += both.client.encrypt("second");
    size = records.size();
    both.carry(records.substr(0, cut));
    // Long enough for the stream to try to give back the buffer that holds a header.
    if (cut % (size / 2) == record_header) sleep(80ms).get();
    value(both.server.send("."));
    CHECK(both.client.read(1) == ".");
    both.carry(records.substr(cut));
    CHECK(text(both.server.receive_exactly(12)) == "first second");
  }
}

TEST_CASE("records that came together are all delivered through the smallest buffers") {
  const loop own;
  const link both(each_version(), {.read_buffer = GENERATE(std::size_t{1}, kibibyte)});
  std::string records;
  for (std::size_t at = 0; at < 3000; at += 100) records += both.client.encrypt(pattern(3000).text().substr(at, 100));
  both.carry(records + both.close_notify());
  check_receives(both.server, pattern(3000).text());
}

TEST_CASE("an end without close_notify is a failure, after the bytes that came before it") {
  const loop own;
  const link both(each_version(), {.read_buffer = GENERATE(std::size_t{16}, 128 * kibibyte)});
  std::string records;
  for (int count = 0; count < 10; ++count) records += both.client.encrypt("0123456789");
  both.carry(records + both.client.encrypt("torn").substr(0, GENERATE(0, 3, 5, 9)));
  const auto finished = both.client.wire.shutdown_write();
  const delivery all = value(receive_all(both.server));
  fault(finished);
  CHECK(all.data.size() == 100);
  CHECK(all.ending == "io");
  CHECK(message_of(both.server.receive()) ==
        "receive from memory: the TLS stream is truncated: the peer left without close_notify");
}

TEST_CASE("a damaged record fails the stream after the sound ones, and the peer gets the alert") {
  const loop own;
  link both(each_version());
  std::string records = both.client.encrypt("sound");
  records += both.client.encrypt("damaged");
  records.back() ^= 1;
  both.carry(records);
  const delivery all = value(receive_all(both.server));
  CHECK(all.data == "sound");
  CHECK(all.ending == "protocol");
  CHECK_THAT(message_of(both.server.send("late")), EndsWith("bad record mac"));
  CHECK(ERR_peek_error() == 0);

  const delivery answer = value(receive_all(both.client.wire));
  CHECK(answer.ending == "end");
  BIO_write(SSL_get_rbio(both.client.ssl()), answer.data.data(), static_cast<int>(answer.data.size()));
  std::array<char, 1> nothing{};
  CHECK(__real_SSL_read(both.client.ssl(), nothing.data(), 1) <= 0);
  CHECK(ERR_GET_REASON(ERR_peek_error()) == SSL_R_SSLV3_ALERT_BAD_RECORD_MAC);
  ERR_clear_error();
}

TEST_CASE("close_notify ends one direction, and nothing after it is delivered") {
  const loop own;
  const link both(each_version());
  const std::string request = both.client.encrypt("request");
  both.carry(request + both.close_notify() + "injected");
  check_receives(both.server, "request");
  value(both.server.send("reply"));
  value(both.server.close());
  CHECK(both.client.read(100) == "reply");
  CHECK((SSL_get_shutdown(both.client.ssl()) & SSL_RECEIVED_SHUTDOWN) != 0);
}

TEST_CASE("a reset after close_notify does not spoil the end, even if reading had paused") {
  const loop own;
  const link both(TLS1_3_VERSION, {.read_buffer = 200});
  std::string records = both.client.encrypt(std::string(200, 'a'));
  records += both.client.encrypt("b");
  both.carry(records + both.close_notify());
  value(both.client.wire.wait(drained));
  both.client.wire.abort();
  run_queued();
  check_receives(both.server, std::string(200, 'a') + 'b');
}

TEST_CASE("close forgives a peer that has gone, unless bytes of the program were lost") {
  const loop own;
  const link both(net::make_pipe(), each_version());
  value(both.server.send("delivered"));
  CHECK(both.client.read(9) == "delivered");
  both.carry(both.close_notify());
  const bool aborts = GENERATE(false, true);
  value(both.client.wire.wait(drained));
  aborts ? both.client.wire.abort() : value(both.client.wire.close());

  const bool sends_more = GENERATE(false, true);
  if (sends_more) REQUIRE(both.server.send("lost").state() == succeeded);
  CHECK(fault(both.server.close()) == (sends_more ? "io" : "none"));
}

TEST_CASE("a client that only sends and closes loses nothing to the server's ticket, however late that comes") {
  const loop own;
  auto [near, far] = value(connect_through("127.0.0.1:0", {.read_buffer = kibibyte, .high_water = 4 * mebibyte}));
  const auto [front, back] = net::make_pipe({.high_water = 4 * mebibyte});
  const auto client = connect(std::move(near), {.context = trusting_client()});
  const auto server = accept(back, server_of());
  value(front.send(value(far.receive()).value()));
  value(far.send(value(front.receive()).value()));

  // The rest of the handshake is held up, so the ticket comes after the client has asked to close.
  const bytes upload = pattern(1500 * kibibyte);
  value(value(client).send(upload));
  const auto gone = client.get().close();
  gone.wait_for(GENERATE(50ms, 1300ms));
  value(far.send("\x17\x03\x03"));
  value(front.send(value(receive_all(far)).data));
  check_receives(value(server), upload.view());
  value(gone);
}

TEST_CASE("errors that the program has left in OpenSSL's queue disturb no stream") {
  const loop own;
  const link both;
  const std::string record = both.client.encrypt("hello");
  const std::string rest = record.substr(9) + both.close_notify();
  ERR_raise(ERR_LIB_USER, ERR_R_PASSED_NULL_PARAMETER);
  both.carry(record.substr(0, 9));
  CHECK(stays_pending(both.server.wait(readable)));
  both.carry(rest);
  check_receives(both.server, "hello");
  ERR_clear_error();
}

TEST_CASE("a key update is followed") {
  const loop own;
  const link both;
  for (int round = 0; round < 3; ++round) {
    REQUIRE(SSL_key_update(both.client.ssl(), SSL_KEY_UPDATE_REQUESTED) == 1);
    both.carry(both.client.encrypt("ping"));
    CHECK(text(both.server.receive()) == "ping");
    value(both.server.send("pong"));
    CHECK(both.client.read(4) == "pong");
  }
}

TEST_CASE("renegotiation is refused") {
  const loop own;
  link both(TLS1_2_VERSION);
  REQUIRE(SSL_renegotiate(both.client.ssl()) == 1);
  CHECK_FALSE(both.client.shake_hands());
  CHECK(fault(both.server.receive()) == "protocol");
}

bool knows_ml_kem() { return OpenSSL_version_num() >= 0x3050'0000; }

TEST_CASE("X25519 is the first choice of both sides, with ML-KEM where OpenSSL has that") {
  constexpr int with_ml_kem = TLSEXT_nid_unknown | 0x11ec;
  const loop own;
  auto [near, far] = net::make_pipe();
  const auto accepting = accept(far, server_of());
  manual_client client(near, TLS1_2_VERSION);
  REQUIRE(SSL_set1_groups_list(client.ssl(), "P-384:P-256:X25519") == 1);
  REQUIRE(client.shake_hands());
  CHECK(SSL_get_negotiated_group(client.ssl()) == NID_X25519);
  value(accepting);

  auto [left, right] = net::make_pipe();
  const auto accepting_newest = accept(right, server_of());
  manual_client newest(left);
  if (knows_ml_kem()) REQUIRE(SSL_set1_groups_list(newest.ssl(), "X25519:X25519MLKEM768") == 1);
  REQUIRE(newest.shake_hands());
  CHECK(SSL_get_negotiated_group(newest.ssl()) == (knows_ml_kem() ? with_ml_kem : NID_X25519));
  value(accepting_newest);

  const auto [out, in] = net::make_pipe();
  const auto connecting = connect(out, {.context = trusting_client(), .server_name = "localhost"});
  const std::string_view one_x25519_key_share("\x00\x33\x00\x26\x00\x24\x00\x1d", 8);
  const std::string_view ml_kem_key_share("\x11\xec\x04\xc0");
  CHECK(text(in.receive()).find(knows_ml_kem() ? ml_kem_key_share : one_x25519_key_share) != std::string::npos);
  connecting.cancel();
  CHECK(outcome(connecting) == cancelled);
}

TEST_CASE("a request costs one read, and its answer one write of one record") {
  const loop own;
  const link both(each_version());
  const bytes body = pattern(GENERATE(std::size_t{13}, 8 * kibibyte));
  for (int round = 0; round < 20; ++round) {
    const std::string request = both.client.encrypt("request");
    calls = {};
    both.carry(request);
    CHECK(text(both.server.receive()) == "request");
    for (const bytes& part : {bytes("head "), body, bytes(" tail")}) value(both.server.send(part));
    value(both.client.wire.wait(readable));
    run_queued();
    CHECK(calls.reads == 1);
    CHECK(calls.writes == 1);
    CHECK(calls.error_clearings == 0);
    CHECK(both.client.wire.buffer().size() < body.size() + 10 + (round == 0 ? 400 : 32));
    CHECK((both.client.read(body.size() + 10) == "head " + body.text() + " tail"));
  }
}

TEST_CASE("a busy stream keeps OpenSSL's buffers, and gives them back when it rests") {
  const test_loop own;
  const link both;
  const auto request = [&] {
    calls = {};
    both.carry(both.client.encrypt("x"));
    CHECK(text(both.server.receive()) == "x");
    return calls.buffer_releases;
  };
  CHECK(request() == 1);
  for (int round = 0; request() != 0; ++round) REQUIRE(round < 1000);
  for (int round = 0; calls.buffer_releases == 0; ++round) {
    REQUIRE(round < 1000);
    sleep(10ms).get();
  }
  CHECK(request() == 1);
}

TEST_CASE("an idle connection holds less than 16 KB, or 32 KB with a newer OpenSSL") {
  constexpr std::size_t count = 100;
  const loop own;
  std::vector<stream> kept;
  kept.reserve(2 * (count + 1));
  const auto open_one = [&] {
    const link both;
    both.carry(both.client.encrypt("request"));
    CHECK(text(both.server.receive()) == "request");
    value(both.server.send("reply"));
    CHECK(both.client.read(5) == "reply");
    kept.insert(kept.end(), {both.client.wire, both.server});
  };
  open_one();
  const std::size_t before = xf::test::heap_in_use();
  for (std::size_t made = 0; made < count; ++made) open_one();
  run_queued();
  CHECK((xf::test::heap_in_use() - before) / count < (OpenSSL_version_num() < 0x3020'0000 ? 16 : 32) * kibibyte);
}

}  // namespace
}  // namespace xf::tls::test
