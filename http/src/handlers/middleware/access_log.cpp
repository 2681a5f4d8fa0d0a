#include <array>
#include <cstdio>
#include <ctime>
#include <memory>

#include <nlohmann/json.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/http/origin.hpp>

#include "http/internal/access.hpp"
#include "log_output.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

constexpr int client_left_status = 499;

struct log_entry {
  explicit log_entry(const request& incoming)
      : client(origin_of(incoming).client.host()),
        method(incoming.method()),
        target(incoming.target()),
        version(incoming.version()),
        referer(incoming.header("referer").value_or("")),
        user_agent(incoming.header("user-agent").value_or("")),
        request_id(incoming.header("x-request-id").value_or("")) {}

  double seconds() const { return static_cast<double>((clock::now() - began) / std::chrono::microseconds(1)) / 1e6; }

  std::string client;
  std::string method;
  std::string target;
  std::string version;
  std::string referer;
  std::string user_agent;
  std::string request_id;
  int status = client_left_status;
  clock::time_point began = clock::now();
  std::time_t time = std::time(nullptr);
};

std::tm utc_of(std::time_t time) {
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  return parts;
}

std::string quoted_for_log(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text.empty() ? "-" : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code >= 0x7f || letter == '"' || letter == '\\') {
      std::array<char, sizeof "\\x00"> escape{};
      quoted.append(escape.data(), std::snprintf(escape.data(), escape.size(), "\\x%02X", code));
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string text_line(const log_entry& entry, const send_report& sent) {
  // Not strftime's %b, which follows the locale.
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const std::tm utc = utc_of(entry.time);
  std::array<char, 80> time{};
  std::snprintf(time.data(), time.size(), "[%02d/%.3s/%d:%02d:%02d:%02d +0000]", utc.tm_mday, &months[3 * utc.tm_mon],
                1900 + utc.tm_year, utc.tm_hour, utc.tm_min, utc.tm_sec);
  const bool is_plain_client =
      !entry.client.empty() && entry.client.find_first_not_of("0123456789abcdef.:") == std::string::npos;
  return (is_plain_client ? entry.client : "-") + " - - " + time.data() + ' ' +
         quoted_for_log(entry.method + ' ' + entry.target + ' ' + entry.version) + ' ' + std::to_string(entry.status) +
         ' ' + std::to_string(sent.body_bytes) + ' ' + quoted_for_log(entry.referer) + ' ' +
         quoted_for_log(entry.user_agent) + ' ' + std::to_string(entry.seconds()) + ' ' +
         quoted_for_log(entry.request_id);
}

std::string json_line(const log_entry& entry, const send_report& sent) {
  const std::tm utc = utc_of(entry.time);
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%FT%TZ", &utc);
  nlohmann::json line = {{"time", time.data()},      {"client", entry.client},     {"method", entry.method},
                         {"target", entry.target},   {"version", entry.version},   {"status", entry.status},
                         {"bytes", sent.body_bytes}, {"seconds", entry.seconds()}, {"complete", !sent.failure}};
  if (!entry.referer.empty()) line["referer"] = entry.referer;
  if (!entry.user_agent.empty()) line["user_agent"] = entry.user_agent;
  if (!entry.request_id.empty()) line["request_id"] = entry.request_id;
  return line.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

using paced = xf::detail::log_writer::paced;

struct access_logger {
  explicit access_logger(access_log_options given)
      : options(std::move(given)), output(options.write ? nullptr : detail::log_output::open(options.file)) {}

  bool has_room() const noexcept { return output == nullptr || output->writer().has_room(); }

  void write(const log_entry& entry, const send_report& sent, paced pacing) const {
    std::string line = options.format == log_format::json ? json_line(entry, sent) : text_line(entry, sent);
    if (output == nullptr) return options.write(line);
    line += '\n';
    output->writer().add(line, pacing);
  }

  access_log_options options;
  std::shared_ptr<detail::log_output> output;  // null if `options.write` takes the lines
};

}  // namespace

middleware access_log(access_log_options options) {
  detail::require_option(options.file.empty() || !options.write, "access_log", "give a file or write, and not both");
  return [log = std::make_shared<const access_logger>(std::move(options))](request incoming,
                                                                           next rest) -> xfuture<response> {
    log_entry entry(incoming);
    const bool has_room = log->has_room();
    const paced pacing = has_room || !detail::leads_to_probe(rest, incoming) ? paced::yes : paced::no;
    if (!has_room && pacing == paced::yes) {
      const result<void> waited = co_await xf::settle(log->output->writer().wait_for_room());
      if (!waited) log->write(entry, {waited.error()}, paced::no);
      waited.value();
    }
    result<response> outcome = co_await xf::settle(rest.answer(std::move(incoming)));
    if (!outcome) log->write(entry, {outcome.error()}, pacing);
    response answer = std::move(outcome).value();
    entry.status = answer.status();
    if (const auto id = answer.header("x-request-id")) entry.request_id = *id;
    answer.on_finished(
        [log, pacing, done = std::move(entry)](const send_report& sent) { log->write(done, sent, pacing); });
    co_return answer;
  };
}

}  // namespace xf::http
