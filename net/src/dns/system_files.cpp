#include "net/src/dns/system_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <xfuture/core/error.hpp>

#include "net/internal/address_text.hpp"

namespace xf::net::detail {
namespace {

constexpr std::ptrdiff_t max_ndots = 15;
constexpr std::string_view blanks = " \t\r";

std::string read_system_file(const std::string& path) {
  const auto fail = [&] {
    const error cause = error::from_errno("", errno);
    throw exception(cause.kind(), "", "read " + path + ": " + std::string(cause.message()));
  };
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (file == nullptr && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EPERM) fail();
  std::string text;
  std::array<char, 4096> piece;
  while (file != nullptr && std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0 && errno == EISDIR) break;
    if (std::ferror(file.get()) != 0) fail();
    text.append(piece.data(), count);
  }
  return text;
}

/// Up to the end of the first line, or a comment.
std::vector<std::string_view> words_of_line(std::string_view line) {
  line = line.substr(0, line.find_first_of("#;\n"));
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = line.find_first_not_of(blanks, start)) != std::string_view::npos;) {
    words.push_back(line.substr(start, line.find_first_of(blanks, start) - start));
    start += words.back().size();
  }
  return words;
}

/// What follows the first dot of this machine's name, if it has one.
std::vector<std::string> domain_of_this_machine() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  const std::string_view text = name.data();
  if (text.find('.') == std::string_view::npos) return {};
  return {std::string(text.substr(text.find('.') + 1))};
}

/// With the root's dot. Empty if DNS could not hold such a name.
std::string name_in_domain(const std::string& name, std::string_view domain) {
  if (domain.starts_with('.')) domain.remove_prefix(1);
  std::string full = name + '.' + std::string(domain);
  if (!full.ends_with('.')) full += '.';
  try {
    return checked_host_name(full);
  } catch (const exception&) {
    return {};
  }
}

}  // namespace

file_stamp stamp_of(const std::string& path) noexcept {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return {};
  const auto number = [](auto value) { return static_cast<std::uint64_t>(value); };
  return {number(facts.st_dev), number(facts.st_ino), number(facts.st_size), number(facts.st_ctim.tv_sec),
          number(facts.st_ctim.tv_nsec)};
}

hosts_file::hosts_file(const std::string& path) : text_(read_system_file(path)) {
  // The zone of an address names an interface, whose letter case counts.
  bool in_zone = false;
  for (char& each : text_) {
    in_zone = each == '%' || (in_zone && each > ' ');
    if (!in_zone) each = lower_case(each);
  }
}

std::vector<address> hosts_file::addresses_of(std::string_view name) const {
  const std::string_view text = text_;
  std::vector<address> all;
  for (std::size_t at = 0; (at = text.find(name, at)) != std::string_view::npos; at = text.find('\n', at)) {
    const std::vector<std::string_view> words = words_of_line(text.substr(text.rfind('\n', at) + 1));
    if (words.empty() || std::find(words.begin() + 1, words.end(), name) == words.end()) continue;
    const std::optional<address> ip = parse_ip(words.front());
    if (ip && std::ranges::find(all, *ip) == all.end()) all.push_back(*ip);
  }
  return all;
}

search_list::search_list(const std::string& resolv_conf) : domains_(domain_of_this_machine()) {
  std::string text = read_system_file(resolv_conf);
  if (const char* const options = std::getenv("RES_OPTIONS")) text.append("\noptions ").append(options);
  for (std::string_view rest = text; !rest.empty();
       rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1)) {
    const std::vector<std::string_view> words = words_of_line(rest);
    if (words.size() < 2) continue;
    if (words[0] == "search") domains_.assign(words.begin() + 1, words.end());
    if (words[0] == "domain") domains_ = {std::string(words[1])};
    if (words[0] == "options") std::ranges::for_each(words, [this](std::string_view each) { set_option(each); });
  }
  if (const char* const domains = std::getenv("LOCALDOMAIN")) {
    const std::vector<std::string_view> words = words_of_line(domains);
    domains_.assign(words.begin(), words.end());
  }
}

void search_list::set_option(std::string_view option) noexcept {
  constexpr std::string_view ndots = "ndots:";
  if (option == "no-tld-query") asks_for_single_labels_ = false;
  if (!option.starts_with(ndots)) return;
  if (const auto count = whole_number<std::ptrdiff_t>(option.substr(ndots.size()))) {
    ndots_ = std::min(*count, max_ndots);
  }
}

std::vector<std::string> search_list::full_names_for(const std::string& name) const {
  if (name.ends_with('.')) return {name};
  // c-ares keeps Tor's names from the name servers, as RFC 7686 asks. With a domain added it would not know them.
  if (name.ends_with(".onion")) return {name + '.'};
  std::vector<std::string> names;
  const auto add = [&](std::string full) {
    if (!full.empty() && std::ranges::find(names, full) == names.end()) names.push_back(std::move(full));
  };
  const std::ptrdiff_t dots = std::ranges::count(name, '.');
  if (dots >= ndots_) add(name + '.');
  for (const std::string& domain : domains_) add(name_in_domain(name, domain));
  if (dots != 0 || asks_for_single_labels_ || names.empty()) add(name + '.');
  return names;
}

}  // namespace xf::net::detail
