#include "flags.hpp"

#include <cstdlib>
#include <stdexcept>

#include <CLI/CLI.hpp>

#include "passwords.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

using text_taker = std::function<void(const std::string&)>;

constexpr const char* help_footer =
    R"(The FORMAT of -w may hold \n, \r, \t, %%, %header{NAME} and these, each as %{NAME}:
  the last answer    http_code response_code http_version content_type num_headers redirect_url header_json
  the request        url urlnum url_effective method scheme referer num_redirects filename_effective
  the connection     remote_ip remote_port local_ip local_port num_connects ssl_verify_result
  bytes              size_download size_upload size_header size_request
  bytes a second     speed_download speed_upload
  seconds from start time_namelookup time_connect time_appconnect time_pretransfer time_starttransfer
                     time_redirect time_total
  the outcome        exitcode errormsg; onerror prints the rest only after a failure
  the report itself  json gives all of them; stderr and stdout choose where the rest goes

Exit codes:
   1  --proto forbids the scheme              26  a file cannot be read
   2  a bad flag, line or certificate file    28  a timeout
   3  a bad URL or redirect                   33  the server cannot resume
   6  an unknown name                         35  the TLS handshake failed
   7  no connection                           47  too many redirects
   8  a malformed head                        52  no answer
  18  a body that is cut short or malformed   56  the connection broke, or a proxy refused
  22  a status of 400 or more, with -f        60  the certificate was refused
  23  the output cannot be written            63  the body is too large)";

// Adds the flags that --help shows under one title. Their uses are handed over in the order of the command line.
struct flag_group {
  // Each use takes exactly one word, as it is.
  void text(const char* names, const char* shape, const char* help, const text_taker& take) const {
    parser.add_option_function<std::string>(names, take, help)->type_name(shape)->trigger_on_parse()->group(title);
  }
  void action(const char* names, const char* help, const std::function<void()>& act) const {
    parser.add_flag_callback(names, act, help)->trigger_on_parse()->group(title);
  }
  template <class Value>
  void choice(const char* names, const char* help, Value& place, Value chosen) const {
    action(names, help, [&place, chosen] { place = chosen; });
  }
  void toggle(const char* names, const char* help, bool& place) const { choice(names, help, place, true); }

  CLI::App& parser;
  const char* title;
};

text_taker appending_to(std::vector<std::string>& list) {
  return [&list](const std::string& text) { list.push_back(text); };
}

template <class Text>
text_taker stored_in(Text& place) {
  return [&place](const std::string& text) { place = text; };
}

std::uint64_t number_for(const char* name, const std::string& text, std::uint64_t least, std::uint64_t most) {
  const std::optional<std::uint64_t> number = whole_number(text);
  if (number && *number >= least && *number <= most) return *number;
  throw std::invalid_argument(std::string(name) + " is not a whole number from " + std::to_string(least) + " to " +
                              std::to_string(most));
}

text_taker seconds_in(xf::clock::duration& place, const char* name) {
  return [&place, name](const std::string& text) {
    char* end = nullptr;
    const double seconds = std::strtod(text.c_str(), &end);
    const bool fits = seconds >= 0 && seconds <= 1e9;
    if (text.empty() || *end != '\0' || !fits) {
      throw std::invalid_argument(std::string(name) + " is not a number of seconds from 0 to 1000000000");
    }
    place = std::chrono::ceil<xf::clock::duration>(std::chrono::duration<double>(seconds));
  };
}

// As in "=https" or "-all,+http". Protocols that xfetch does not speak change nothing.
text_taker schemes_in(schemes& place, const char* name) {
  return [&place, name](const std::string& list) {
    if (list.empty()) throw std::invalid_argument(std::string(name) + " names no protocol");
    place = {};
    for (const std::string& entry : split(lower_case(list), ',')) {
      const std::string scheme = entry.substr(std::min(entry.find_first_not_of("+-="), entry.size()));
      if (entry.starts_with('=')) place = {false, false};
      if (scheme == "http" || scheme == "all") place.http = !entry.starts_with('-');
      if (scheme == "https" || scheme == "all") place.https = !entry.starts_with('-');
    }
  };
}

void add_request_flags(const flag_group& add, flags& given) {
  add.text("-X,--request", "METHOD", "The method to use", stored_in(given.method));
  add.text("-H,--header", "'NAME: VALUE'",
           "Add a field; 'NAME:' leaves one out, and 'NAME;' sends it empty\n@FILE has one on each line",
           appending_to(given.headers));
  add.text("-A,--user-agent", "TEXT", "The User-Agent", stored_in(given.user_agent));
  add.text("-e,--referer", "URL", "The Referer", stored_in(given.referer));
  add.text("-u,--user", "USER:PASSWORD", "Basic authentication", stored_in(given.user));
  add.text("--oauth2-bearer", "TOKEN", "Bearer authentication", stored_in(given.bearer));
  add.text(
      "-b,--cookie", "NAME=VALUE|FILE",
      "Send cookies; with a file, also keep those that come\nIt may be missing, and is in Netscape's format or from -D",
      appending_to(given.cookies));
  add.text("-r,--range", "FIRST-LAST", "Ask for these bytes alone", [&given](const std::string& text) {
    if (text.find_first_not_of("0123456789-, ") != std::string::npos || text.find_first_of("0123456789") > 1) {
      throw std::invalid_argument("--range is not FIRST-LAST, FIRST- or -COUNT, in bytes");
    }
    given.range = text.find('-') == std::string::npos ? text + '-' : text;
  });
  add.text("--url-query", "NAME=TEXT", "Encode it, unless it starts with +, and add it to the query",
           appending_to(given.query));
  add.toggle("-g,--globoff", "Keep a backslash before a bracket or a brace in a URL", given.globoff);
  add.toggle("-I,--head", "Ask for the head alone, and show it", given.head);
  add.toggle("-L,--location", "Follow redirects, also from HTTPS to HTTP", given.follow);
  add.text("--max-redirs", "COUNT", "How many (default: 50)",
           [&given](const std::string& text) { given.max_redirects = number_for("--max-redirs", text, 1, 10'000); });
  add.toggle("--compressed", "Ask for a compressed body, and decode it", given.compressed);
}

void add_body_flags(const flag_group& add, flags& given) {
  const auto data_of = [&given](data_kind kind) -> text_taker {
    return [&given, kind](const std::string& text) { given.data.push_back({text, kind}); };
  };
  const auto parts_that_are = [&given](bool literal) -> text_taker {
    return [&given, literal](const std::string& spec) { given.form.push_back({spec, literal}); };
  };
  add.text("-d,--data,--data-ascii", "TEXT|@FILE",
           "POST it as a form, with & between several\nA file loses its line breaks, and @- is standard input",
           data_of(data_kind::text));
  add.text("--data-binary", "TEXT|@FILE", "The same, with a file as it is", data_of(data_kind::binary));
  add.text("--data-raw", "TEXT", "The same, with no meaning for @", data_of(data_kind::raw));
  add.text("--data-urlencode", "NAME=TEXT|NAME@FILE", "The same, and encode it; the name may be left out",
           data_of(data_kind::urlencoded));
  add.text("--json", "TEXT|@FILE", "POST it as JSON, and ask for JSON", data_of(data_kind::json));
  add.toggle("-G,--get", "Put the data into the query instead", given.get);
  add.text("-F,--form", "NAME=TEXT|@FILE|<FILE",
           "POST a multipart form with this part: @ uploads a file, and <\nsends its text. ;type= and ;filename= may "
           "follow\nA Content-Type from -H gets the boundary added",
           parts_that_are(false));
  add.text("--form-string", "NAME=TEXT", "The same, with the text as it is", parts_that_are(true));
  add.text("-T,--upload-file", "FILE",
           "PUT it to the next URL, which gets its name if it ends in /\n- streams standard input",
           appending_to(given.uploads));
}

void add_output_flags(const flag_group& add, flags& given) {
  add.text("-o,--output", "FILE", "Write the next URL's body there, once there is one",
           [&given](const std::string& path) { given.outputs.emplace_back(path); });
  add.action("-O,--remote-name", "Write it to a file named as in the URL", [&given] { given.outputs.emplace_back(); });
  add.toggle("--remote-name-all", "Do that for every URL", given.all_remote_names);
  add.toggle(
      "-J,--remote-header-name",
      "With -O, let the server name the file, unless that name\nstarts with . or -, or holds a control character",
      given.name_from_server);
  add.text("--output-dir", "FOLDER", "Where those files go", stored_in(given.output_folder));
  add.toggle("--create-dirs", "Make the folders that they need", given.create_folders);
  add.text("-C,--continue-at", "OFFSET|-", "Resume there; - resumes a download at its file's end",
           [&given](const std::string& text) {
             given.resume_by_size = text == "-";
             given.resume_at = given.resume_by_size ? 0 : number_for("--continue-at", text, 0, INT64_MAX);
           });
  add.toggle("-i,--include,--show-headers", "Write the heads too", given.include);
  add.text("-D,--dump-header", "FILE", "Write the heads there", stored_in(given.head_file));
  add.text("-c,--cookie-jar", "FILE", "Keep cookies, and write them there at the end, for you alone",
           stored_in(given.cookie_jar));
  add.text("-w,--write-out", "FORMAT|@FILE", "Print this after each URL, as in '%{http_code}\\n'",
           stored_in(given.write_out));
  add.toggle("-v,--verbose", "Show connections and heads on standard error", given.verbose);
  add.toggle("-s,--silent", "Show no progress and no errors", given.silent);
  add.toggle("-S,--show-error", "With -s, still show errors", given.show_error);
  add.toggle("--no-progress-meter", "Show no progress", given.no_progress);
}

void add_failure_flags(const flag_group& add, flags& given) {
  add.toggle("-f,--fail", "Fail, with no body, on a status of 400 or more", given.fail);
  add.toggle("--fail-with-body", "The same, but write the body", given.fail_with_body);
  add.toggle("--fail-early", "Fetch no more URLs after a failure", given.fail_early);
  add.text("-m,--max-time", "SECONDS", "The deadline for each attempt", seconds_in(given.max_time, "--max-time"));
  add.text("--connect-timeout", "SECONDS", "That for connecting (default: 30)",
           seconds_in(given.connect_timeout, "--connect-timeout"));
  add.text("--max-filesize", "BYTES", "Fail on a larger body",
           [&given](const std::string& text) { given.max_size = number_for("--max-filesize", text, 1, INT64_MAX); });
  add.text("--retry", "COUNT",
           "Try again, with any method, after a timeout, an unknown name,\nor a 408, 429, 500, 502, 503 or 504",
           [&given](const std::string& text) {
             given.retries = static_cast<int>(number_for("--retry", text, 0, INT32_MAX));
           });
  add.text(
      "--retry-delay", "SECONDS",
      "Wait this long, and not 1 s, 2 s, 4 s and so on to 10 minutes\nA Retry-After of up to 6 hours replaces the wait",
      seconds_in(given.retry_delay, "--retry-delay"));
  add.text("--retry-max-time", "SECONDS", "Stop trying again after this long",
           seconds_in(given.retry_max_time, "--retry-max-time"));
  add.toggle("--retry-connrefused", "Also after a refused connection", given.retry_refused);
  add.toggle("--retry-all-errors", "After any failure", given.retry_all);
}

void add_connection_flags(const flag_group& add, flags& given) {
  using xf::http::http2_mode;
  using xf::net::address_family;
  add.text("-x,--proxy", "URL", "Go through this HTTP or SOCKS proxy, and not the environment's",
           stored_in(given.proxy));
  add.text("--noproxy", "HOSTS", "Reach these directly", stored_in(given.no_proxy));
  add.text("--resolve", "HOST:PORT:ADDRESS", "Use that address for the host, or several with commas",
           appending_to(given.resolve));
  add.text(
      "--unix-socket", "PATH", "Connect there, whatever the host, and use no proxy",
      [&given](const std::string& path) { given.unix_socket = (path.starts_with('@') ? "unix:./" : "unix:") + path; });
  add.text("--abstract-unix-socket", "NAME", "The same for an abstract socket",
           [&given](const std::string& name) { given.unix_socket = "unix:@" + name; });
  add.choice("-4,--ipv4", "Use only a name's IPv4 addresses", given.family, address_family::ipv4);
  add.choice("-6,--ipv6", "Use only its IPv6 addresses", given.family, address_family::ipv6);
  add.text("--proto", "LIST", "The schemes to allow, as in '=https'", schemes_in(given.allowed, "--proto"));
  add.text("--proto-redir", "LIST", "Those to allow in redirects",
           schemes_in(given.allowed_in_redirects, "--proto-redir"));
  add.choice("--http1.1", "Speak only HTTP/1.1", given.http2, http2_mode::off);
  add.choice("--http2", "Offer HTTP/2 in the TLS handshake (default)", given.http2, http2_mode::negotiated);
  add.choice("--http2-prior-knowledge", "Speak only HTTP/2, also without TLS", given.http2,
             http2_mode::prior_knowledge);
}

void add_tls_flags(const flag_group& add, flags& given) {
  using enum xf::tls::protocol_version;
  add.toggle("-k,--insecure", "Accept any certificate", given.insecure);
  add.text("--cacert", "FILE", "Trust only these certificates", stored_in(given.tls.ca_file));
  add.text("-E,--cert", "FILE", "Show this certificate to the server", stored_in(given.tls.cert_file));
  add.text("--key", "FILE", "Its key, if that is in another file", stored_in(given.tls.key_file));
  add.text("--pass", "PHRASE", "The password of an encrypted key", stored_in(given.tls.key_password));
  add.choice("--tlsv1.2,--tlsv1.1,--tlsv1.0,--tlsv1", "TLS 1.2 or later (default)", given.tls.min_version, tls1_2);
  add.choice("--tlsv1.3", "TLS 1.3", given.tls.min_version, tls1_3);
  add.text("--tls-max", "1.2|1.3", "Nothing later", [&given](const std::string& text) {
    if (text != "1.2" && text != "1.3" && text != "default")
      throw std::invalid_argument("--tls-max is neither 1.2 nor 1.3");
    given.tls.max_version = text == "1.2" ? tls1_2 : tls1_3;
  });
}

void add_habits(const flag_group& add) {
  add.action("-N,--no-buffer", "Write each piece as it comes", [] {});
  add.action("-#,--progress-bar", "Show progress as a bar", [] {});
  add.action("-q,--disable", "Read no .curlrc", [] {});
  add.action("--basic", "Send -u as basic authentication", [] {});
}

void refuse_conflicts(const flags& given) {
  const auto refuse_if = [](bool clash, const char* message) {
    if (clash) throw std::invalid_argument(message);
  };
  const int bodies = static_cast<int>(!given.data.empty() && !given.get) + static_cast<int>(!given.form.empty()) +
                     static_cast<int>(!given.uploads.empty());
  refuse_if(given.urls.empty(), "name a URL; see xfetch --help");
  refuse_if(bodies + static_cast<int>(given.head) > 1, "use only one of -I, -d, -F and -T");
  refuse_if(given.uploads.size() > given.urls.size(), "each -T needs a URL of its own");
  refuse_if(given.fail && given.fail_with_body, "use only one of -f and --fail-with-body");
  refuse_if(!given.range.empty() && (bodies != 0 || given.resume_at), "-r goes with none of -C, -d, -F and -T");
  refuse_if(given.name_from_server && given.resume_at, "use only one of -J and -C");
  refuse_if(given.tls.min_version > given.tls.max_version, "use only one of --tlsv1.3 and --tls-max 1.2");
  refuse_if(given.follow && given.referer.ends_with(";auto"), "-e cannot follow redirects with ;auto; leave that out");
}

}  // namespace

std::optional<flags> read_flags(int argc, char** argv) {
  flags given;
  given.passwords = passwords_among({argv + 1, argv + argc});
  CLI::App parser("Fetches the URLs in order, and writes their bodies to standard output. The flags are curl's.",
                  "xfetch");
  parser.get_formatter()->column_width(40);
  parser.add_option("URL,--url", given.urls, "One or more; without a scheme, it is http")->type_name("");
  parser.set_version_flag("-V,--version", "xfetch " XFUTURE_VERSION);
  add_request_flags({parser, "The request"}, given);
  add_body_flags({parser, "Its body"}, given);
  add_output_flags({parser, "Output"}, given);
  add_failure_flags({parser, "Failures"}, given);
  add_connection_flags({parser, "Connections"}, given);
  add_tls_flags({parser, "TLS"}, given);
  add_habits({parser, "What xfetch does anyway"});
  parser.footer(help_footer);
  parser.allow_extras();
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& answer) {
    parser.exit(answer);
    return std::nullopt;
  }
  // The parser takes a flag such as -0 for a negative number, and so for a URL.
  std::vector<std::string> left = parser.remaining();
  for (const std::string& url : given.urls) {
    if (url.starts_with('-')) left.push_back(url);
  }
  for (const std::string& unknown : left) {
    // Only its name is shown, since a password may be joined to it, as in --proxy-user=ann:secret or -Uann:secret.
    const std::string name = unknown.substr(0, unknown.starts_with("--") ? unknown.find('=') : 2);
    if (name != "--") throw std::invalid_argument("there is no flag " + name + "; see xfetch --help");
  }
  refuse_conflicts(given);
  return given;
}

}  // namespace xfetch
