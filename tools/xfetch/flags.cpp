#include "flags.hpp"

#include <cmath>
#include <stdexcept>

#include <CLI/CLI.hpp>

namespace xfetch {
namespace {

using text_taker = std::function<void(const std::string&)>;

// Each use takes exactly one word, as it is, and is handed over in the order of the command line.
CLI::Option* add_text(CLI::App& parser, const char* names, const char* shape, const char* help,
                      const text_taker& take) {
  return parser.add_option_function<std::string>(names, take, help)->type_name(shape)->trigger_on_parse();
}

text_taker appending_to(std::vector<std::string>& list) {
  return [&list](const std::string& text) { list.push_back(text); };
}

template <class Text>
text_taker stored_in(Text& place) {
  return [&place](const std::string& text) { place = text; };
}

void add_request_flags(CLI::App& parser, flags& given) {
  add_text(parser, "-X,--request", "METHOD", "The method to use", stored_in(given.method));
  add_text(parser, "-H,--header", "'NAME: VALUE'", "Add a field, or with no value leave one out",
           appending_to(given.headers));
  add_text(parser, "-d,--data", "TEXT|@FILE", "POST it as a form; a file loses its line breaks",
           [&given](const std::string& text) { given.data.push_back({text, false}); });
  add_text(parser, "--data-binary", "TEXT|@FILE", "The same, with a file as it is",
           [&given](const std::string& text) { given.data.push_back({text, true}); });
  add_text(parser, "-F,--form", "NAME=TEXT|@FILE|<FILE", "POST a multipart form with this part",
           appending_to(given.form));
  add_text(parser, "-u,--user", "USER:PASSWORD", "Basic authentication", stored_in(given.user));
  add_text(parser, "-b,--cookie", "NAME=VALUE|FILE", "Send cookies; with a file, also keep those that come",
           appending_to(given.cookies));
  parser.add_flag("-I,--head", given.head, "Ask for the head alone, and show it");
  parser.add_flag("-L,--location", given.follow, "Follow redirects");
  parser.add_option("--max-redirs", given.max_redirects, "How many (default: 50)")
      ->type_name("COUNT")
      ->check(CLI::Range(1, 10'000).description(""))
      ->take_last();
  parser.add_flag("--compressed", given.compressed, "Ask for a compressed body, and decode it");
}

void add_output_flags(CLI::App& parser, flags& given) {
  add_text(parser, "-o,--output", "FILE", "Write the next URL's body there", appending_to(given.outputs));
  parser.add_flag("-i,--include", given.include, "Write the heads too");
  parser.add_flag("-f,--fail", given.fail, "Fail, with no body, on a status of 400 or more");
  parser.add_flag("-s,--silent", given.silent, "Show no progress and no errors");
  parser.add_flag("-S,--show-error", given.show_error, "With -s, still show errors");
  parser
      .add_option_function<std::int64_t>(
          "--max-filesize", [&given](std::int64_t size) { given.max_size = size; }, "Fail on a larger body")
      ->type_name("BYTES")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""))
      ->take_last();
}

void add_connection_flags(CLI::App& parser, flags& given) {
  parser.add_option("-m,--max-time", given.max_time, "The deadline for each URL")->type_name("SECONDS")->take_last();
  add_text(parser, "-x,--proxy", "URL", "Go through this HTTP or SOCKS proxy", stored_in(given.proxy));
  add_text(parser, "--noproxy", "HOSTS", "Reach these directly", stored_in(given.no_proxy));
  add_text(parser, "--resolve", "HOST:PORT:ADDRESS", "Use that address for the host", appending_to(given.resolve));
  parser.add_flag("-k,--insecure", given.insecure, "Accept any certificate");
  add_text(parser, "--cacert", "FILE", "Trust only these certificates", stored_in(given.ca_file));
  add_text(parser, "-E,--cert", "FILE", "Show this certificate to the server", stored_in(given.cert_file));
  add_text(parser, "--key", "FILE", "Its key, if that is in another file", stored_in(given.key_file));
  add_text(parser, "--pass", "PHRASE", "The password of an encrypted key", stored_in(given.key_password));

  using xf::http::http2_mode;
  const auto add_version = [&](const char* name, http2_mode mode, const char* help) {
    parser.add_flag_callback(name, [&given, mode] { given.http2 = mode; }, help)->trigger_on_parse();
  };
  add_version("--http1.1", http2_mode::off, "Speak only HTTP/1.1");
  add_version("--http2", http2_mode::negotiated, "Offer HTTP/2 in the TLS handshake (default)");
  add_version("--http2-prior-knowledge", http2_mode::prior_knowledge, "Speak only HTTP/2, also without TLS");
}

}  // namespace

std::optional<flags> read_flags(int argc, char** argv) {
  flags given;
  CLI::App parser("Fetches the URLs in order, and writes their bodies to standard output. The flags are curl's.",
                  "xfetch");
  parser.get_formatter()->column_width(38);
  parser.add_option("URL", given.urls, "One or more; without a scheme, it is http")->type_name("");
  add_request_flags(parser, given);
  add_output_flags(parser, given);
  add_connection_flags(parser, given);
  parser.set_version_flag("-V,--version", "xfetch " XFUTURE_VERSION);
  parser.allow_extras();
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& answer) {
    parser.exit(answer);
    return std::nullopt;
  }
  for (const std::string& unknown : parser.remaining()) {
    // Only its name is shown, since a password may be joined to it, as in --proxy-user=ann:secret or -Uann:secret.
    const std::string name = unknown.substr(0, unknown.starts_with("--") ? unknown.find('=') : 2);
    if (name != "--") throw std::invalid_argument("there is no flag " + name + "; see xfetch --help");
  }
  if (given.urls.empty()) throw std::invalid_argument("name a URL; see xfetch --help");
  if (!std::isfinite(given.max_time) || given.max_time < 0 || given.max_time > 1e9) {
    throw std::invalid_argument("--max-time is not a number of seconds from 0 to 1000000000");
  }
  if (static_cast<int>(given.head) + static_cast<int>(!given.data.empty()) + static_cast<int>(!given.form.empty()) >
      1) {
    throw std::invalid_argument("use only one of -I, -d and -F");
  }
  return given;
}

}  // namespace xfetch
