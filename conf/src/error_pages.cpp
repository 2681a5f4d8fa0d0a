#include <xfuture/http/error_pages.hpp>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t largest_page_in_mebibytes = 1;

}  // namespace

http::middleware read_error_pages(const setting& pages) {
  std::vector<http::error_page> all;
  for (const setting& page : pages.members()) {
    const std::string& status = page.key();
    const bool is_number = status.size() == 3 && status.find_first_not_of("0123456789") == std::string::npos;
    if (!is_number || (status[0] != '4' && status[0] != '5')) page.refuse("the key is not a status from 400 to 599");
    const std::string path = page.path();
    const std::string content = page.blame([&] { return read_file(path, largest_page_in_mebibytes); });
    all.push_back({std::stoi(status), content, std::string(type_of_file(path, content))});
  }
  return http::error_pages(std::move(all));
}

}  // namespace xf::conf::detail
