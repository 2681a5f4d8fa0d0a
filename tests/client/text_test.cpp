// URLs, cookies, forms and server-sent events.
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

using text_pairs = std::vector<std::pair<std::string, std::string>>;

response event_response(body content) {
  return response(200, std::move(content)).with_header("Content-Type", "Text/Event-Stream; charset=utf-8");
}

std::string all_events(body content) {
  event_reader reader(event_response(std::move(content)));
  std::string all;
  while (const auto each = reader.next().get()) {
    all += each->name + '|' + each->data + '|' + each->id + '|' +
           (each->retry ? std::to_string(each->retry->count()) : "") + ';';
  }
  return all;
}

}  // namespace

TEST_CASE("a link leads where RFC 3986 says, and keeps what browsers leave unescaped") {
  const text_pairs examples = {
      {"g", "http://a/b/c/g"},
      {"./g/", "http://a/b/c/g/"},
      {"/g", "http://a/g"},
      {"//G:80", "http://g/"},
      {"?y", "http://a/b/c/d;p?y"},
      {"#s", "http://a/b/c/d;p?q"},
      {"", "http://a/b/c/d;p?q"},
      {".", "http://a/b/c/"},
      {"..", "http://a/b/"},
      {"../..", "http://a/"},
      {"../../../g", "http://a/g"},
      {"g/../h#i", "http://a/b/c/h"},
      {"..g", "http://a/b/c/..g"},
      {"g?y/../x", "http://a/b/c/g?y/../x"},
      {"/.//g", "http://a//g"},
      {"/a|b?c[]={^}%", "http://a/a|b?c[]={^}%"},
      {"/é \"", "http://a/%C3%A9%20%22"},
      {"HTTPS://u:p@X:443?a", "https://x/?a"},
      {"http://[::1]:08080", "http://[::1]:8080/"},
      {"wss://x:", "https://x/"},
  };
  for (const auto& [link, expected] : examples) CHECK(resolve_url("http://a/b/c/d;p?q", link) == expected);
}

TEST_CASE("resolving a link keeps its bytes") {
  const text_pairs examples = {
      {"../x%7Ey?sig=a%2fb%41", "/a/x%7Ey?sig=a%2fb%41"},
      {"../50%-off", "/a/50%-off"},
      {"./%2f%41%", "/a/b/%2f%41%"},
      {"../x|[y]^{z}", "/a/x|[y]^{z}"},
      {"../%2e%2e/x", "/a/%2e%2e/x"},
      {"..//x//../y", "/a//x/y"},
      {"../é y", "/a/%C3%A9%20y"},
  };
  for (const auto& [link, target] : examples) CHECK(resolve_url("http://h/a/b/c", link) == "http://h" + target);
  CHECK(resolve_url("http://h/%7e%/b/c", "../d") == "http://h/%7e%/d");
}

TEST_CASE("a link loses the white space around it, and its tabs and line breaks") {
  const text_pairs examples = {
      {"  x y ", "http://h/a/x%20y"},
      {"\n\t/x\r\n", "http://h/x"},
      {" https://g/x ", "https://g/x"},
      {" //g ", "http://g/"},
      {" ?q ", "http://h/a/b?q"},
      {" ", "http://h/a/b"},
      {"/long/\npa\tth", "http://h/long/path"},
  };
  for (const auto& [link, expected] : examples) CHECK(resolve_url(" http://h/a/b\n", link) == expected);
  const memory_site client(version::http1);
  CHECK(seen(client.get(" http://localhost/inspect/a ").get(), "target") == "/inspect/a");
  CHECK(seen(client.get("/inspect/a ").get(), "target") == "/inspect/a%20");
}

TEST_CASE("a name outside ASCII goes out in Punycode") {
  const text_pairs examples = {
      {"bücher.test", "xn--bcher-kva.test"},
      {"BÜCHER.test.:81", "xn--bcher-kva.test.:81"},
      {"bu\u0308cher\u3002test", "xn--bcher-kva.test"},
      {"b%C3%BCcher%2etest", "xn--bcher-kva.test"},
      {"my_team.bücher.test", "my_team.xn--bcher-kva.test"},
      {"faß.test", "xn--fa-hia.test"},
      {"\u2603.test", "xn--n3h.test"},
  };
  for (const auto& [host, expected] : examples)
    CHECK(resolve_url("http://h/", "//" + host) == "http://" + expected + '/');
  scripted rig;
  const xfuture<response> asked = rig.client.get("http://bücher.test/");
  CHECK(contains(scripted::answer(rig.accept(), ok_reply), "Host: xn--bcher-kva.test\r\n"));
  CHECK(rig.dialled == strings{"xn--bcher-kva.test:80"});
  CHECK(asked.get().url() == "http://xn--bcher-kva.test/");
}

TEST_CASE("middleware sees a URL without its password, which is in Authorization") {
  const memory_site site(version::http1);
  std::string target;
  const client web = site.with([&target](request outgoing, const next& rest) {
    target = outgoing.target();
    return rest(std::move(outgoing));
  });
  CHECK(seen_field(web.get("http://u:p@localhost/inspect/?a").get(), "authorization") == "Basic dTpw");
  CHECK(target == "http://localhost/inspect/?a");
}

TEST_CASE("a bad URL fails at once, and says what is wrong") {
  const text_pairs examples = {
      {"", "does not start with"},
      {"a.test/x", "does not start with"},
      {"/x", "does not start with"},
      {"ftp://a.test", "\"ftp\" is neither"},
      {"http://", "no host"},
      {"http://u@:80", "no host"},
      {"http://a b/", "host is malformed"},
      {"http://a%2fb/", "host is malformed"},
      {"http://a%3a81/", "host is malformed"},
      {"http://a%2541/", "host is malformed"},
      {"http://ü%00.b/", "host is malformed"},
      {"http://a.test\uFF0Fb.test/", "the host is"},
      {"http://a.test\uFF20b.test/", "the host is"},
      {"http://\u00AD/", "the host is"},
      {"http://b\xFC"
       "cher.test",
       "no international name"},
      {"http://[::1/", "host is malformed"},
      {"http://a:65536", "the port"},
      {"http://a:0", "the port"},
      {"http://a\\@b/", "backslash"},
      {"http://u:%00@a/", "NUL"},
      {"http://a/x\r\nInjected: 1", "control character"},
      {std::string("http://a/\0", 10), "control character"},
      {"http://" + std::string(300, 'a'), "longer than"},
      {"http://a/" + std::string((1 << 20) - 8, 'a'), "longer than"},
  };
  scripted rig;
  const client web({.proxy = "", .dial = [](auto, auto) { return failed<net::stream>(broken()); }});
  for (const auto& [url, words] : examples) {
    const xfuture<response> asked = web.get(url);
    REQUIRE(asked.done());
    const std::string message(failure_of(asked).message());
    CAPTURE(message);
    CHECK(summary_of(asked) == "argument, preparing, not sent");
    CHECK(contains(message, words));
  }
  CHECK(summary_of(rig.client.fetch("GE T", "/")) == "argument, preparing, not sent");
  CHECK(summary_of(rig.client.get("notes")) == "argument, preparing, not sent");
  CHECK(summary_of(rig.client.get("@evil.test/")) == "argument, preparing, not sent");
  CHECK(rig.dialled.empty());
}

TEST_CASE("a URL may have 1 MiB") {
  const std::string longest = "http://a/" + std::string((1 << 20) - 9, 'a');
  CHECK((resolve_url(longest, "") == longest));
}

TEST_CASE("a URL cannot name a Unix socket") {
  scripted rig;
  const xfuture<response> asked = rig.client.get("http://unix:80/");
  CHECK(rig.dialled == strings{"unix.:80"});
  asked.cancel();
  asked.wait();
}

TEST_CASE("a bad option is refused by name, and a client needs a loop") {
  CHECK_THROWS_WITH(client({.max_connections = 0}), "client options: max_connections is not positive");
  CHECK_THROWS_WITH(client({.timeout = 0s}), "client options: timeout is not positive");
  CHECK_THROWS_WITH(client({.base_url = "http://a/?q"}), StartsWith("base_url: "));
  const client loopless({.proxy = "", .dial = [](auto, auto) { return failed<net::stream>(broken()); }});
  CHECK(summary_of(loopless.get("http://a.test/")) == "state, preparing, not sent");
}

TEST_CASE("a cookie goes only where it belongs") {
  struct example {
    const char* source;
    const char* set_cookie;
    const char* place;
    const char* expected;
  };
  const std::vector<example> examples = {
      {"http://a.com", " a = \"1 2\" ; HttpOnly", "https://A.com:81/x", "a=\"1 2\""},
      {"http://a.com", "a=1", "http://x.a.com", ""},
      {"http://x.a.com", "a=1; Domain=.A.com", "http://y.a.com", "a=1"},
      {"http://x.a.com", "a=1; Domain=y.a.com", "http://y.a.com", ""},
      {"http://xa.com", "a=1; Domain=a.com", "http://a.com", ""},
      {"http://a.co.uk", "a=1; Domain=co.uk", "http://a.co.uk", ""},
      {"http://a.github.io", "a=1; Domain=github.io", "http://b.github.io", ""},
      {"http://a.co.uk.", "a=1; Domain=co.uk.", "http://b.co.uk.", ""},
      {"http://a.co.uk.", "a=1; Domain=.co.uk.", "http://a.co.uk.", ""},
      {"http://a.co.uk..", "a=1; Domain=co.uk..", "http://b.co.uk..", ""},
      {"http://a.com.", "a=1; Domain=com.", "http://b.com.", ""},
      {"http://a.github.io.", "a=1; Domain=github.io.", "http://b.github.io.", ""},
      {"http://a.co.uk\u3002", "a=1; Domain=co.uk.", "http://b.co.uk.", ""},
      {"http://a.公司.cn", "a=1; Domain=xn--55qx5d.cn", "http://b.公司.cn", ""},
      {"http://x.a.co.uk.", "a=1; Domain=a.co.uk.", "http://y.a.co.uk.", "a=1"},
      {"http://x.a.co.uk.", "a=1; Domain=a.co.uk.", "http://y.a.co.uk", ""},
      {"http://x.bücher.com", "a=1; Domain=xn--bcher-kva.com", "http://y.bücher.com", "a=1"},
      {"http://localhost", "a=1; Secure", "http://localhost:81", "a=1"},
      {"http://x.localhost.", "__Host-a=1; Secure; Path=/", "http://x.localhost.", "__Host-a=1"},
      {"https://127.0.0.2", "a=1; Secure", "http://127.0.0.2", "a=1"},
      {"http://[0::1]", "a=1; Secure", "http://[0::1]", "a=1"},
      {"http://localhost.com", "a=1; Secure", "https://localhost.com", ""},
      {"http://mylocalhost", "a=1; Secure", "https://mylocalhost", ""},
      {"http://127.0.0.1.com", "a=1; Secure", "https://127.0.0.1.com", ""},
      {"http://[7f00::1]", "a=1; Secure", "https://[7f00::1]", ""},
      {"http://localhost", "a=1; Domain=localhost", "http://localhost", "a=1"},
      {"http://10.0.0.1", "a=1; Domain=0.0.1", "http://10.0.0.1", ""},
      {"http://a.com/x/y", "a=1", "http://a.com/x?q", "a=1"},
      {"http://a.com/x/y", "a=1", "http://a.com/xy", ""},
      {"http://a.com/x/y", "a=1; path=/", "http://a.com/z", "a=1"},
      {"https://a.com", "a=1; Secure", "http://a.com", ""},
      {"http://a.com", "a=1; Secure", "https://a.com", ""},
      {"https://a.com", "__Secure-a=1", "https://a.com", ""},
      {"https://a.com", "__Host-a=1; Secure; Path=/; Domain=a.com", "https://a.com", ""},
      {"https://a.com", "__Host-a=1; Secure; Path=/", "https://a.com", "__Host-a=1"},
      {"http://a.com", "a=1; Expires=Thu, 01-Jan-70 00:00:01 GMT", "http://a.com", ""},
      {"http://a.com", "a=1; Expires=Sun Nov  6 08:49:37 1994", "http://a.com", ""},
      {"http://a.com", "a=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT", "http://a.com", "a=1"},
      {"http://a.com", "a=1; Expires=31 Feb 1994 00:00:00", "http://a.com", "a=1"},
      {"http://a.com", "a=1; Max-Age=99999999999999999999; Expires=1 Jan 1970 0:0:0", "http://a.com", "a=1"},
      {"http://a.com", "a=1; Max-Age=-1", "http://a.com", ""},
      {"http://a.com", "nothing", "http://a.com", ""},
      {"http://a.com", "a=1\r\nX: y", "http://a.com", ""},
  };
  for (const example& each : examples) {
    CAPTURE(each.source, each.set_cookie, each.place);
    const cookie_jar jar;
    jar.store(each.source, each.set_cookie);
    CHECK(jar.header_for(each.place) == each.expected);
  }
}

TEST_CASE("sites whose names end in a dot cannot push out each other's cookies") {
  const cookie_jar jar;
  jar.store("http://a.co.uk.", "a=1");
  for (int count = 0; count < 200; ++count) jar.store("http://b.co.uk.", 'c' + std::to_string(count) + '=');
  CHECK(jar.header_for("http://a.co.uk.") == "a=1");
}

TEST_CASE("localhost gets its secure cookies over HTTP, unless a proxy is between") {
  const bool through_proxy = GENERATE(false, true);
  const cookie_jar jar;
  jar.store("https://localhost", "old=1; Secure");
  scripted rig({.cookies = jar, .proxy = through_proxy ? "proxy.test:1" : ""});
  const xfuture<response> asked = rig.client.get("http://localhost/");
  const std::string head = scripted::answer(rig.accept(), "HTTP/1.1 204 X\r\nSet-Cookie: id=1; Secure\r\n\r\n");
  CHECK(asked.get().status() == 204);
  CHECK(contains(head, "old=1") == !through_proxy);
  CHECK(jar.header_for("http://localhost") == (through_proxy ? "old=1" : "old=1; id=1"));
}

TEST_CASE("cookies are ordered, replaced, protected and forgotten") {
  test_loop time;
  const cookie_jar jar;
  for (const char* each : {"a=1", "b=1; Max-Age=10", "c=1; Path=/x", "a=2", "s=1; Secure"})
    CHECK(jar.store("https://a.com", each));
  CHECK_FALSE(jar.store("http://a.com", "s=2; Path=/x"));
  CHECK(jar.header_for("https://a.com/x") == "c=1; a=2; b=1; s=1");
  jar.store("https://a.com", "a=; Max-Age=0");
  time.advance(11s);
  CHECK(jar.header_for("https://a.com/") == "s=1");
}

TEST_CASE("a jar has limits, and one site cannot push out another's cookies") {
  const cookie_jar jar;
  jar.store("http://kept.com", "a=1");
  CHECK(jar.store("http://a.com", "a=" + std::string(4095, 'x')));
  CHECK_FALSE(jar.store("http://a.com", "a=" + std::string(4096, 'x')));
  for (int count = 0; count < 1200; ++count)
    jar.store("http://" + std::to_string(count) + ".a.com", 'c' + std::to_string(count) + "=; Domain=a.com");
  CHECK(std::ranges::count(jar.header_for("http://a.com"), '=') == 180);
  CHECK(jar.header_for("http://kept.com") == "a=1");
  for (int count = 0; count < 999; ++count) jar.store("http://s" + std::to_string(count) + ".com", "a=1");
  CHECK(jar.header_for("http://a.com").empty());
  CHECK(jar.header_for("http://kept.com") == "a=1");
}

TEST_CASE("a cookie lives for 400 days at most, and a full site loses its oldest cookie that is not secure") {
  test_loop time;
  const cookie_jar jar;
  jar.store("http://a.com", "a=1; Max-Age=" + std::to_string((400 * 86'400) + 1));
  time.advance((400 * 24h) - 1ms);
  CHECK(jar.header_for("http://a.com") == "a=1");
  time.advance(1ms);
  CHECK(jar.header_for("http://a.com").empty());

  jar.store("https://a.com", "s=; Secure");
  for (int count = 1; count < 180; ++count) jar.store("https://a.com", 'c' + std::to_string(count) + '=');
  CHECK_THAT(jar.header_for("https://a.com"), StartsWith("s=; c1=; "));
  jar.store("https://a.com", "c180=");
  CHECK_THAT(jar.header_for("https://a.com"), StartsWith("s=; c2=; "));
}

TEST_CASE("a form's text stays text") {
  const memory_site client(version::http1);
  CHECK(client.post("/echo", encode_form({{"a b", "1&2=+é"}, {"", ""}})).get().text() == "a+b=1%262%3D%2B%C3%A9&=");
  CHECK(seen_field(client.put("/inspect/", encode_form({})).get(), "content-type") ==
        "application/x-www-form-urlencoded");

  const bool streams = GENERATE(false, true);
  multipart_writer form;
  form.add("a\"\r\n", "1").add("f", streams ? pieces({"x", "y"}, 2) : body("xy"), {.filename = "é;\\.bin"});
  CHECK(thrown_kind([&] { form.add("t", "", {.content_type = "a\r\nb: c"}); }) == "argument");
  typed_body made = form.finish();
  const std::string mark = "--" + made.type.substr(made.type.find('=') + 1);
  const std::string expected = mark + "\r\nContent-Disposition: form-data; name=\"a%22%0D%0A\"\r\n\r\n1\r\n" + mark +
                               "\r\nContent-Disposition: form-data; name=\"f\"; filename=\"é;%5C.bin\"\r\n"
                               "Content-Type: application/octet-stream\r\n\r\nxy\r\n" +
                               mark + "--\r\n";
  CHECK(made.content.size() == expected.size());
  CHECK(client.post(streams ? "/echo" : "/redirect/307?to=/echo", std::move(made)).get().text() == expected);
  CHECK_FALSE(form.add("a", pieces({"x"})).finish().content.size());
}

TEST_CASE("a multipart body keeps its boundary under a type that the caller chose") {
  const memory_site client(version::http1);
  const text_pairs examples = {
      {"multipart/form-data", "multipart/form-data"},
      {"multipart/form-data;", "multipart/form-data"},
      {"multipart/related; Boundary=\"a;b\"; type=\"c;boundary=d\"", "multipart/related; type=\"c;boundary=d\""},
  };
  for (const auto& [chosen, kept] : examples) {
    typed_body form = multipart_writer().add("a", "b").finish();
    const std::string expected = kept + form.type.substr(form.type.find(';'));
    const response answer = client.post("/inspect/", std::move(form), {.headers = {{"Content-Type", chosen}}}).get();
    CHECK(seen_field(answer, "content-type") == expected);
  }
  const response other = client.post("/inspect/", encode_form({}), {.headers = {{"Content-Type", "a/b"}}}).get();
  CHECK(seen_field(other, "content-type") == "a/b");
}

TEST_CASE("events read the same wherever the stream is cut") {
  const loop own;
  const std::string stream =
      "\xEF\xBB\xBF"
      "data: a\r\ndata:  b\r\n\r\n: note\nevent: lost\n\nid: 7\revent: e\rretry: 50\rdata\r\rretry: x\nother: "
      "y\ndata:c\n\ndata: unfinished\n";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    CHECK(all_events(pieces({stream.substr(0, cut), stream.substr(cut)})) == "message|a\n b||;e||7|50;message|c|7|50;");
  }
}

TEST_CASE("an event reader checks its response, has a limit, and loses nothing when cancelled") {
  const channel<bytes> feed(4);
  const memory_site client(each_version(),
                           [feed] { return event_response(body::from_reader([feed] { return feed.receive(); })); });
  CHECK(thrown_kind([] { event_reader(text("a")); }) == "protocol");
  CHECK(thrown_kind([] { event_reader(event_response("").with_status(500)); }) == "protocol");
  event_reader reader(client.stream("GET", "/").get(), {.max_event = 100});
  feed.send("data: a").get();
  const auto waiting = xf::timeout(reader.next(), 1s);
  CHECK(error_kind_of(reader.next()) == "state");
  CHECK(error_kind_of(waiting) == "timeout");
  feed.send("b\n\ndata:" + std::string(95, 'x') + "\n\ndata:" + std::string(96, 'x')).get();
  CHECK(reader.next().get()->data == "ab");
  CHECK(reader.next().get()->data.size() == 95);
  CHECK(error_kind_of(reader.next()) == "range");
}

}  // namespace xf::http::client_test
