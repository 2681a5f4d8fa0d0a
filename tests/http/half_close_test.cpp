// Uploads whose client finishes sending, and still waits for the answer.
#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

answer post_and_half_close(const site& server, protocol spoken, const std::string& target, const std::string& content) {
  const std::string type = "multipart/form-data; boundary=b";
  if (is_http2(spoken)) {
    h2_wire client = server.connect_http2();
    const std::int32_t id = client.open(request_fields("POST", target, {{"content-type", type}}), false);
    client.write(id, content, true);
    client.connection().finish_sending();
    return client.read_answer(id);
  }
  wire client = server.connect();
  const std::string fields = "Content-Type: " + type + "\r\nContent-Length: " + std::to_string(content.size()) + "\r\n";
  client.send(request_text("POST " + target, fields, content));
  client.finish_sending();
  return client.read_answer();
}

/// Saves each part under its name.
handler saving_parts(const scratch_folder& folder) {
  return [&folder](request req) -> xfuture<response> {
    multipart_reader form(std::move(req));
    while (std::optional<form_part> part = co_await form.next())
      co_await save(std::move(part->body), folder / part->name);
    co_return text("saved");
  };
}

/// A form with parts named "10" and on, and what a folder holds once they are saved.
std::pair<std::string, std::string> form_of_parts(int count, const std::string& content) {
  std::string form;
  std::string saved;
  for (int index = 10; index < 10 + count; ++index) {
    const std::string name = std::to_string(index);
    form.append("--b\r\nContent-Disposition: form-data; name=")
        .append(name)
        .append("\r\n\r\n")
        .append(content)
        .append("\r\n");
    saved.append(saved.empty() ? "" : " ").append(name).append("=").append(content);
  }
  return {form + "--b--", saved};
}

TEST_CASE("a body that has arrived whole is saved after a half-close, in any style of handler") {
  const scratch_folder folder;
  router app;
  app.use(deadline(1h));
  app.post("/coroutine", [&](request req) -> xfuture<response> {
    co_await save(std::move(req.body()), folder / "a");
    co_return text("saved");
  });
  app.post("/buffered", [&](request req) -> xfuture<response> {
    const bytes all = co_await req.body().read_all();
    co_await save(all, folder / "a");
    co_return text("saved");
  });
  app.post("/continuation", [&](request req) {
    return save(std::move(req.body()), folder / "a").then([](std::uint64_t /*size*/) { return text("saved"); });
  });
  app.post("/job", as_job([&](request req) {
             save(std::move(req.body()), folder / "a").get();
             return text("saved");
           }));
  const protocol spoken = each_protocol();
  const site server(spoken, app);
  for (const std::string target : {"/coroutine", "/buffered", "/continuation", "/job"}) {
    for (const std::size_t size : {10, 700'000}) {
      CAPTURE(target, size);
      const std::string content = target + pattern(size);
      CHECK(post_and_half_close(server, spoken, target, content).summary() == "200 saved");
      CHECK((folder.contents() == "a=" + content));
    }
  }
}

TEST_CASE("a form is saved part by part after a half-close, even on a loop that is never idle") {
  const scratch_folder folder;
  const protocol spoken = each_protocol();
  const site server(spoken, saving_parts(folder));
  xfuture<void> busy;
  if (GENERATE(false, true)) {
    busy = server.workers.at(0).spawn([]() -> xfuture<void> {
      while (!this_task::token().requested()) co_await settle(yield());
    });
  }
  const auto [form, saved] = form_of_parts(40, pattern(2000));
  CHECK(post_and_half_close(server, spoken, "/", form).summary() == "200 saved");
  CHECK((folder.contents() == saved));
  busy.cancel();
}

TEST_CASE("a half-close still cancels the waits around a save") {
  const scratch_folder folder;
  journal events;
  router app;
  app.post("/after", [&](request req) -> xfuture<response> {
    co_await save(std::move(req.body()), folder / "a");
    co_await wait_for_cancel(events);
    co_return response();
  });
  app.post("/within", [&]() -> xfuture<response> {
    co_await save(body::from_writer([&](body_writer /*out*/) { return wait_for_cancel(events); }), folder / "b");
    co_return response();
  });
  const protocol spoken = each_protocol();
  const site server(spoken, app);
  for (const std::string target : {"/after", "/within"}) {
    CAPTURE(target);
    CHECK_FALSE(post_and_half_close(server, spoken, target, "content").whole);
    CHECK(events.take() == "waiting");
    CHECK(events.take() == "cancelled");
    CHECK(folder.contents() == "a=content");
  }
}

TEST_CASE("an upload that a half-close cuts short is not saved") {
  const scratch_folder folder;
  const site server(each_http1(), [&](request req) -> xfuture<response> {
    co_await save(std::move(req.body()), folder / "a");
    co_return response();
  });
  wire client = server.connect();
  client.send(request_text("POST /", "Content-Length: 300001\r\n", pattern(300'000)));
  client.finish_sending();
  CHECK(client.read_answer().status == 400);
  CHECK(folder.contents().empty());
}

}  // namespace
}  // namespace xf::http::test
