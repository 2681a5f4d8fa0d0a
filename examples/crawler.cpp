// Visits the pages of one site, a few at a time, and prints the status of each.
#include <charconv>
#include <cstdio>
#include <set>
#include <string>
#include <vector>

#include <xfuture/http.hpp>

using xf::xfuture;
namespace http = xf::http;
using namespace std::chrono_literals;

namespace {

constexpr const char* usage = R"(usage: crawler URL [AT_ONCE] [PAGES]

Follows the links that stay on URL's site, and prints a line for each page. It fails if any of them is broken.

  AT_ONCE  how many requests may be under way (default: 8)
  PAGES    how many pages to visit at most (default: 1000)
)";

// Every task runs on the one loop, so this needs no lock.
struct crawl {
  http::client client{{.timeout = 30s, .max_redirects = 0}};
  std::string site;
  std::size_t most_pages = 0;
  std::set<std::string> seen;
  std::vector<std::string> next_round;
  bool all_well = true;

  void note(const std::string& page, std::string_view link) try {
    std::string url = http::resolve_url(page, link);
    if (url.starts_with(site) && seen.size() < most_pages && seen.insert(url).second) next_round.push_back(url);
  } catch (const xf::exception&) {
    return;  // a link such as mailto:
  }

  void note_links(const std::string& page, std::string_view html) {
    constexpr std::string_view mark = "href=\"";
    for (std::size_t at = html.find(mark); at != std::string_view::npos; at = html.find(mark)) {
      html.remove_prefix(at + mark.size());
      note(page, html.substr(0, html.find('"')));
    }
  }

  xfuture<void> visit(const std::string& page) {
    const xf::result<http::response> outcome = co_await xf::settle(client.get(page));
    if (!outcome) {
      all_well = false;
      std::printf("failed %s\n", std::string(outcome.error().message()).c_str());
      co_return;
    }
    const http::response& answer = outcome.value();
    std::printf("%d %s\n", answer.status(), page.c_str());
    if (answer.status() >= 400) all_well = false;
    if (const auto location = answer.header("location")) note(page, *location);
    if (answer.header("content-type").value_or("").starts_with("text/html")) note_links(page, answer.text());
  }

  xfuture<void> run(std::size_t at_once) {
    while (!next_round.empty()) {
      const std::vector<std::string> round = std::exchange(next_round, {});
      co_await xf::for_each(round, at_once, [this](const std::string& page) { return visit(page); });
    }
  }
};

std::size_t count_in(std::string_view word) {
  std::size_t count = 0;
  const char* const end = std::from_chars(word.data(), word.data() + word.size(), count).ptr;
  if (end == word.data() + word.size() && count != 0) return count;
  throw xf::exception(xf::error_kind::argument, word, "it is not a positive number: see --help");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && (words[0] == "--help" || words[0] == "-h")) {
    std::fputs(usage, stdout);
    return 0;
  }
  if (words.empty() || words.size() > 3 || words[0].starts_with('-')) {
    throw xf::exception(xf::error_kind::argument, "", "give a URL, and at most two numbers: see --help");
  }
  const std::size_t at_once = words.size() > 1 ? count_in(words[1]) : 8;
  crawl job{.site = http::resolve_url(words[0], "/"), .most_pages = words.size() > 2 ? count_in(words[2]) : 1000};
  job.note(words[0], "");
  xf::run([&] { return job.run(at_once); });
  return job.all_well ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "crawler: %s\n", failure.what());
  return 1;
}
