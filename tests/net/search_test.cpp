// The resolver's use of the system's files: the search list, the hosts file, and changes of either.
// Each test has files of its own. The expected orders and outcomes are those of glibc 2.36.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "net/src/dns/resolver_core.hpp"
#include "tests/net/dns_server.hpp"

namespace xf::net::test {
namespace {

constexpr int no_data = 0;
constexpr int server_failure = 2;
constexpr int no_such_name = 3;
constexpr int refused = 5;
constexpr int silence = -1;

/// A name server, and a resolver whose files name it.
class machine {
 public:
  explicit machine(const std::string& settings = "search prod.corp.test corp.test",
                   const resolver_options& options = {})
      : names(options) {
    REQUIRE(::mkdtemp(folder_.data()) != nullptr);
    configure(settings);
    detail::core_of(names).use_files({folder_ + "/resolv.conf", folder_ + "/hosts", server.port()});
  }
  machine(const machine&) = delete;
  machine& operator=(const machine&) = delete;
  ~machine() { std::filesystem::remove_all(folder_); }

  void write(const std::string& file, const std::string& content) const {
    std::ofstream(folder_ + "/new") << content;
    std::filesystem::rename(folder_ + "/new", folder_ + '/' + file);
  }
  void configure(const std::string& settings, const std::string& name_server = "127.0.0.1") const {
    write("resolv.conf", "nameserver " + name_server + '\n' + settings + '\n');
  }

  /// The addresses with spaces between them, or else the kind of the error. Virtual time stands still meanwhile.
  std::string find(const std::string& name) const {
    const xf::detail::outside_work frozen;
    const auto lookup = names.lookup(name);
    if (outcome(lookup) != succeeded) return fault(lookup);
    std::string all;
    for (const address& each : lookup.get()) all += (all.empty() ? "" : " ") + each.host();
    return all;
  }

  /// The names that the server is asked for in a lookup, each once.
  strings asked_for(const std::string& name) {
    server.questions.clear();
    find(name);
    strings asked;
    for (const std::string& question : server.questions) {
      const std::string each = question.substr(question.find(' ') + 1);
      if (std::ranges::count(asked, each) == 0) asked.push_back(each);
    }
    return asked;
  }

  dns_server server;
  const resolver names;

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "xfuture-names-XXXXXX";
};

dns_records replying(int to_a, int to_aaaa) { return {.rcode_by_type = {{"A", to_a}, {"AAAA", to_aaaa}}}; }

TEST_CASE("both families come from the first name of the search that has either") {
  const loop own;
  machine here;
  const std::string first = GENERATE("127.0.0.2", "::2");
  here.server.zone = {{"db.prod.corp.test", {{first}}}, {"db.corp.test", {{"127.0.0.3", "::3"}}}};
  const std::size_t before = open_descriptors();
  CHECK(here.find("db") == first);
  std::ranges::sort(here.server.questions);
  CHECK(here.server.questions == strings{"A db.prod.corp.test", "AAAA db.prod.corp.test"});
  CHECK(here.asked_for("db").empty());
  CHECK(open_descriptors() == before);
}

TEST_CASE("a dial reaches the first host of the search, and does not wait for a late family") {
  const loop own;
  machine here("search prod.corp.test corp.test", {.timeout = 1h});
  const listener right = listen("127.0.0.1:0");
  here.server.zone = {{"db.prod.corp.test", {{"127.0.0.1"}}}, {"db.corp.test", {{"::1"}}}};
  if (GENERATE(false, true)) here.server.held_types = {"AAAA"};
  const stream reached = value(dial("db:" + std::to_string(right.local().port()), {.resolver = here.names}));
  CHECK(reached.peer() == right.local());
  CHECK(here.server.questions.size() == 2);
}

TEST_CASE("a family whose answer has expired is asked of the host that the other one is kept for") {
  test_loop own;
  machine here;
  here.server.zone["db.corp.test"] = {.addresses = {"127.0.0.3"}, .ttl = 100};
  CHECK(here.find("db") == "127.0.0.3");
  here.server.zone["db.prod.corp.test"] = {{"::2"}};
  here.server.zone["db.corp.test"].addresses.emplace_back("::3");
  own.advance(99s);
  CHECK(here.find("db") == "::3 127.0.0.3");
  own.advance(1s);
  CHECK(here.find("db") == "::2");
}

TEST_CASE("a search goes past a domain that fails, and not past servers that refuse") {
  const loop own;
  const std::vector<std::tuple<int, int, bool>> cases = {
      {no_data, no_data, true},        {server_failure, server_failure, true},
      {server_failure, no_data, true}, {no_data, server_failure, true},
      {server_failure, refused, true}, {refused, no_data, true},
      {no_such_name, refused, true},   {refused, refused, false},
      {refused, server_failure, false}};
  for (const auto& [to_a, to_aaaa, goes_on] : cases) {
    CAPTURE(to_a, to_aaaa);
    machine here;
    here.server.zone = {{"db.prod.corp.test", replying(to_a, to_aaaa)}, {"db.corp.test", {{"127.0.0.3", "::3"}}}};
    CHECK(here.asked_for("db") == strings{"db.prod.corp.test", goes_on ? "db.corp.test" : "db"});
    CHECK(here.find("db") == (goes_on ? "::3 127.0.0.3" : "io"));
  }
}

TEST_CASE("silence ends the search domains, unless it is only about IPv6") {
  const loop own;
  const auto reaches_second_domain = [](int to_a, int to_aaaa) {
    machine here("search prod.corp.test corp.test", {.timeout = 50ms, .attempts = 3});
    here.server.zone = {{"db.prod.corp.test", replying(to_a, to_aaaa)}};
    return std::ranges::count(here.asked_for("db"), "db.corp.test") == 1;
  };
  CHECK_FALSE(reaches_second_domain(silence, silence));
  CHECK_FALSE(reaches_second_domain(silence, no_data));
  CHECK(reaches_second_domain(no_data, silence));
}

TEST_CASE("a name that is not there does not cost every attempt where questions for IPv6 are dropped") {
  const loop own;
  constexpr int attempts = 10;
  machine here("search prod.corp.test corp.test", {.timeout = 50ms, .attempts = attempts});
  here.server.zone = {{"db.prod.corp.test", replying(no_such_name, silence)}, {"db.corp.test", {{"127.0.0.3"}}}};
  CHECK(here.find("db") == "127.0.0.3");
  CHECK(std::ranges::count(here.server.questions, "AAAA db.prod.corp.test") < attempts);
}

TEST_CASE("a failure is reported if no name has an address, unless the name as given went first and is not there") {
  const loop own;
  machine here;
  const dns_records failing{.rcode = server_failure};
  here.server.zone = {{"db.prod.corp.test", failing}, {"db.x.corp.test", failing}, {"db.y", failing}};
  CHECK(here.find("db") == "io");
  CHECK(here.find("db.x") == "not_found");
  CHECK(here.find("db.y") == "io");
  here.server.zone["db.y"] = {.rcode = refused};
  for (const std::string name : {"db", "db.x", "db.y"}) {
    here.server.zone[name + ".corp.test"] = {{"127.0.0.3"}};
    CHECK(here.find(name) == "127.0.0.3");
  }
}

TEST_CASE("an answer from behind a failing domain is kept only briefly") {
  test_loop own;
  machine here;
  here.server.zone = {{"db.prod.corp.test", {.rcode = server_failure}}, {"db.corp.test", {{"127.0.0.3", "::3"}}}};
  CHECK(here.find("db") == "::3 127.0.0.3");
  here.server.zone["db.prod.corp.test"] = {{"127.0.0.2"}};
  own.advance(5s);
  CHECK(here.find("db") == "127.0.0.2");
}

TEST_CASE("resolv.conf and the environment decide which names are tried, and in what order") {
  const loop own;
  const std::string long_name = std::string(63, 'a') + '.' + std::string(63, 'b') + '.' + std::string(63, 'c');
  const std::vector<std::tuple<std::string, std::string, strings>> cases = {
      {"search a.test b.test", "db", {"db.a.test", "db.b.test", "db"}},
      {"search a.test b.test", "db.x", {"db.x", "db.x.a.test", "db.x.b.test"}},
      {"search a.test", "db.", {"db"}},
      {"search a.test\noptions rotate ndots:2", "db.x", {"db.x.a.test", "db.x"}},
      {"search a.test\noptions ndots:0", "db", {"db", "db.a.test"}},
      {"search a.test\noptions no-tld-query", "db", {"db.a.test"}},
      {"search a.test\ndomain b.test", "db", {"db.b.test", "db"}},
      {"domain b.test\nsearch\tA.test.  # c.test\r\n; search d.test", "db", {"db.a.test", "db"}},
      {"search . a.test", "db", {"db", "db.a.test"}},
      {"search " + std::string(63, 'd') + " a.test", long_name, {long_name, long_name + ".a.test"}},
      {"search a.test", "hidden.onion", {}}};
  for (const auto& [settings, name, expected] : cases) {
    CAPTURE(settings, name);
    CHECK(machine(settings).asked_for(name) == expected);
  }

  ::setenv("LOCALDOMAIN", "b.test c.test", 1);
  ::setenv("RES_OPTIONS", "ndots:3", 1);
  const auto restore = on_destruction([] {
    ::unsetenv("LOCALDOMAIN");
    ::unsetenv("RES_OPTIONS");
  });
  CHECK(machine("search a.test\noptions ndots:1").asked_for("db.x") == strings{"db.x.b.test", "db.x.c.test", "db.x"});
}

TEST_CASE("a corrected resolv.conf counts from the next lookup, while earlier ones still wait") {
  const loop own;
  machine here("", {.timeout = 1h});
  here.server.zone = {{"db.a.test", {{"127.0.0.2"}}}, {"db.b.test", {{"127.0.0.3"}}}};
  const udp_socket deaf = bind_udp("127.0.0.2:" + std::to_string(here.server.port()));
  here.configure("search a.test", "127.0.0.2");
  const auto stuck = here.names.lookup("db");
  value(deaf.receive());

  here.configure("search a.test");
  CHECK(here.find("db") == "127.0.0.2");
  here.configure("search b.test");
  CHECK(here.find("db") == "127.0.0.3");
  stuck.cancel();
  CHECK(outcome(stuck) == cancelled);
}

TEST_CASE("every line of the hosts file counts, and a change of it counts at once") {
  const loop own;
  machine here;
  here.server.zone["db.test"] = {{"127.0.0.9", "::9"}};
  CHECK(here.find("db.test") == "::9 127.0.0.9");
  here.write("hosts",
             "127.0.0.2 db.test\n# 127.0.0.7 db.test\n127.0.0.7 mydb.test db.test.x # db.test\nnonsense db.test\n"
             "  127.0.0.3\tother DB.Test\r\n127.0.0.2 db.test\n::4 six");
  CHECK(here.find("db.test") == "127.0.0.2 127.0.0.3");
  CHECK(here.find("six") == "::4");
  here.write("hosts", "");
  CHECK(here.find("db.test") == "::9 127.0.0.9");
}

}  // namespace
}  // namespace xf::net::test
