#include <unistd.h>

#include <csignal>
#include <cstdio>

#include <xfuture/http.hpp>

#include "exit_code.hpp"
#include "flags.hpp"
#include "output.hpp"
#include "passwords.hpp"
#include "payload.hpp"
#include "progress_bar.hpp"
#include "setup.hpp"

namespace xfetch {
namespace {

namespace http = xf::http;

std::string lines_for(const http::headers& fields) {
  std::string lines;
  for (const auto [name, value] : fields) lines.append(name).append(": ").append(value).append("\r\n");
  return lines;
}

std::string with_scheme(std::string_view url) {
  url.remove_prefix(std::min(url.find_first_not_of(" \t\r\n"), url.size()));
  const std::size_t mark = url.find("://");
  return (mark != std::string_view::npos && mark < url.find_first_of("/?#") ? "" : "http://") + std::string(url);
}

http::body without_size(http::body content) {
  return http::body::from_reader([kept = std::move(content)]() mutable { return kept.read(); });
}

xf::xfuture<http::response> ask(const http::client& client, const flags& given, const setup& common,
                                const std::string& url, std::string& heads) {
  http::request_options options{.headers = common.fields};
  if (given.include || given.head) {
    options.on_head = [&heads](std::string_view status_line, const http::headers& fields) {
      heads.append(status_line).append("\r\n").append(lines_for(fields)).append("\r\n");
    };
  }
  std::optional<http::typed_body> payload = payload_of(given);
  const std::string usual_method = payload ? "POST" : given.head ? "HEAD" : "GET";
  const std::string& method = given.method.empty() ? usual_method : given.method;
  const std::string whole_url = with_scheme(url);
  if (!payload) return client.stream(method, whole_url, {}, options);
  if (common.fields.get("transfer-encoding") == "chunked") payload->content = without_size(std::move(payload->content));
  if (common.left_out.contains("content-type")) {
    return client.stream(method, whole_url, std::move(payload->content), options);
  }
  return client.stream(method, whole_url, std::move(*payload), options);
}

std::optional<xf::bytes> next_piece(http::body& content, std::optional<progress_bar>& bar) {
  auto reading = content.read();
  while (bar && reading.wait_for(progress_bar::time_between_frames) != xf::wait_status::ok) bar->add(0);
  return std::move(reading).get();
}

void save(http::body& content, const flags& given, output& sink) {
  const auto check_size = [&](std::uint64_t size) {
    if (!given.max_size || size <= *given.max_size) return;
    throw failure(exit_code::too_large, "the body is larger than --max-filesize");
  };
  check_size(content.size().value_or(0));
  std::optional<progress_bar> bar;
  if (!given.silent && sink.is_file() && ::isatty(STDERR_FILENO) != 0) bar.emplace(content.size());
  std::uint64_t total = 0;
  while (const std::optional<xf::bytes> piece = next_piece(content, bar)) {
    check_size(total += piece->size());
    sink.write(piece->view());
    if (bar) bar->add(piece->size());
  }
  if (given.include) sink.write(lines_for(content.trailers()));
  sink.finish();
}

void transfer(const http::client& client, const flags& given, const setup& common, std::size_t index) {
  output sink(index < given.outputs.size() ? given.outputs[index] : "-");
  std::string heads;
  xf::result<http::response> outcome = ask(client, given, common, given.urls[index], heads).result();
  if (!heads.empty()) sink.write(heads);
  http::response answer = std::move(outcome).value();
  if (given.fail && answer.status() >= 400) {
    const std::string_view url = answer.url();
    throw failure(exit_code::bad_status, std::string(url.substr(0, url.find('?'))) + ": the server answered " +
                                             std::to_string(answer.status()));
  }
  save(answer.body(), given, sink);
}

exit_code transfer_all(const flags& given) {
  const xf::loop loop;
  const setup common(given);
  const http::client client(common.options);
  exit_code last_failure = exit_code::success;
  const auto note = [&](exit_code code, const char* message) {
    last_failure = code;
    if (!given.silent || given.show_error) xf::log(xf::log_level::error, message);
  };
  for (std::size_t index = 0; index < given.urls.size(); ++index) {
    try {
      transfer(client, given, common, index);
    } catch (const failure& own) {
      note(own.code, own.what());
    } catch (const xf::exception& thrown) {
      note(code_for(thrown.error()), thrown.what());
    }
  }
  return last_failure;
}

}  // namespace
}  // namespace xfetch

int main(int argc, char** argv) try {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  xf::set_log_sink(
      [secrets = xfetch::passwords_among({argv + 1, argv + argc})](xf::log_level /*level*/, std::string_view line) {
        std::fprintf(stderr, "xfetch: %s\n", xfetch::masked(std::string(line), secrets).c_str());
      });
  const std::optional<xfetch::flags> flags = xfetch::read_flags(argc, argv);
  return flags ? static_cast<int>(xfetch::transfer_all(*flags)) : 0;
} catch (const xfetch::failure& own) {
  xf::log(xf::log_level::error, own.what());
  return static_cast<int>(own.code);
} catch (const std::exception& refusal) {
  xf::log(xf::log_level::error, refusal.what());
  return static_cast<int>(xfetch::exit_code::usage);
}
