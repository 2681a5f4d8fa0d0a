#include "tests/net/dns_server.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

namespace xf::net::test {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::uint32_t type_a = 1;
constexpr std::uint32_t type_cname = 5;
constexpr std::uint32_t type_aaaa = 28;
constexpr std::uint32_t no_such_name = 3;

std::string big_endian(std::size_t number, int size) {
  std::string digits;
  while (size-- > 0) digits += static_cast<char>(number >> (8 * size));
  return digits;
}

std::uint32_t two_bytes(std::string_view text) {
  return (static_cast<std::uint8_t>(text.at(0)) * 256U) + static_cast<std::uint8_t>(text.at(1));
}

struct question {
  explicit question(std::string_view query) {
    std::size_t at = header_size;
    for (; query.at(at) != 0; at += query[at] + 1)
      name.append(name.empty() ? "" : ".").append(query.substr(at + 1, query[at]));
    type = two_bytes(query.substr(at + 1));
    wire = query.substr(header_size, at + 5 - header_size);
  }
  std::string type_name() const { return type == type_a ? "A" : "AAAA"; }

  std::string name;
  std::uint32_t type;
  std::string wire;
};

std::string record(const std::string& owner, std::uint32_t type, std::uint32_t ttl, const std::string& data) {
  return owner + big_endian(type, 2) + big_endian(1, 2) + big_endian(ttl, 4) + big_endian(data.size(), 2) + data;
}

strings records_for(const question& asked, const dns_records& entry) {
  strings all;
  std::string owner = big_endian(0xc000 + header_size, 2);
  if (entry.alias_ttl) {
    const std::string target = "\4real" + owner;
    all.push_back(record(std::exchange(owner, target), type_cname, *entry.alias_ttl, target));
  }
  for (const std::string& text : entry.addresses) {
    std::array<char, 16> raw{};
    if (::inet_pton(asked.type == type_aaaa ? AF_INET6 : AF_INET, text.c_str(), raw.data()) != 1) continue;
    all.push_back(record(owner, asked.type, entry.ttl, {raw.data(), asked.type == type_aaaa ? raw.size() : 4}));
  }
  return all;
}

}  // namespace

dns_server::dns_server() {
  // The port that is free for one protocol may be taken for the other.
  while (!socket_.valid()) {
    const net::listener over_tcp = listen("127.0.0.1:0");
    if (thrown_kind([&] { socket_ = bind_udp(over_tcp.local()); }) != "none") continue;
    tasks_ = {serve_packets(), serve(over_tcp, [this](stream peer) { return serve_connection(std::move(peer)); })};
  }
}

dns_server::~dns_server() {
  for (const xfuture<void>& task : tasks_) task.cancel();
  for (const xfuture<void>& task : tasks_) task.wait();
}

resolver dns_server::resolver(resolver_options options) const {
  options.name_servers.push_back(socket_.local().text());
  return net::resolver(options);
}

void dns_server::await_questions(std::size_t count) {
  while (questions.size() < count) {
    auto next = make_promise<void>();
    next_question_ = next.promise;
    outcome(next.future);
  }
}

void dns_server::release() {
  held_types.clear();
  for (const packet& query : std::exchange(held_, {}))
    value(socket_.send({answer(query.data.view(), 512), query.peer}));
}

std::string dns_server::answer(std::string_view query, std::size_t size_limit) const {
  const question asked(query);
  const auto found = zone.find(asked.name);
  dns_records entry = found != zone.end() ? found->second : dns_records{.rcode = no_such_name};
  if (const auto special = entry.rcode_by_type.find(asked.type_name()); special != entry.rcode_by_type.end()) {
    if (special->second < 0) return {};
    entry = {.rcode = static_cast<std::uint8_t>(special->second)};
  }
  const strings records = records_for(asked, entry);
  const auto start = [&](std::uint32_t flags, std::size_t count) {
    return std::string(query.substr(0, 2)) + big_endian(flags | entry.rcode, 2) + big_endian(1, 2) +
           big_endian(count, 2) + big_endian(0, 4) + asked.wire;
  };
  constexpr std::uint32_t a_response = 0x8180;
  constexpr std::uint32_t truncated = 0x0200;
  std::string whole = start(a_response, records.size());
  for (const std::string& each : records) whole += each;
  if (entry.garbled && !records.empty()) whole.resize(whole.size() - 2);
  return whole.size() <= size_limit ? whole : start(a_response | truncated, 0);
}

xfuture<void> dns_server::serve_packets() {
  for (;;) {
    packet query = co_await socket_.receive();
    const question asked(query.data.view());
    questions.push_back(asked.type_name() + ' ' + asked.name);
    next_question_.resolve();
    if (std::ranges::count(held_types, asked.type_name()) != 0) {
      held_.push_back(std::move(query));
    } else {
      query.data = answer(query.data.view(), 512);
      if (!query.data.empty()) co_await socket_.send(std::move(query));
    }
  }
}

xfuture<void> dns_server::serve_connection(stream peer) {
  while (const auto size = co_await peer.receive_exactly(2)) {
    const bytes query = (co_await peer.receive_exactly(two_bytes(size->view()))).value_or("");
    const question asked(query.view());
    questions.push_back(asked.type_name() + ' ' + asked.name + " over TCP");
    const std::string reply = answer(query.view(), 65'535);
    co_await peer.send(big_endian(reply.size(), 2) + reply);
  }
}

}  // namespace xf::net::test
