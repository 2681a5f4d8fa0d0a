#include <xfuture/http/error_pages.hpp>

#include "http/src/handlers/router/filter.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

class error_page_filter final : public detail::filter {
 public:
  explicit error_page_filter(std::vector<error_page> pages) noexcept : pages_(std::move(pages)) {}

  std::optional<detail::reply> enter(request& /*incoming*/, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    steps.add([this](response& answer) {
      if (detail::access::is_plain_error(answer)) replace_text(answer);
    });
    return std::nullopt;
  }

 private:
  void replace_text(response& answer) const {
    const auto page = std::ranges::find(pages_, answer.status(), &error_page::status);
    // Later middleware may have made something else of it.
    if (page == pages_.end() || !answer.header("content-type").value_or("").starts_with("text/plain")) return;
    for (const std::string_view name : {"content-encoding", "content-length"}) answer.headers().erase(name);
    answer.headers().set("Content-Type", page->content_type);
    answer.body() = page->content;
    detail::access::mark_plain_error(answer, false);
  }

  std::vector<error_page> pages_;
};

}  // namespace

middleware error_pages(std::vector<error_page> pages) {
  for (const error_page& page : pages) {
    const std::string status = "the status " + std::to_string(page.status);
    detail::require_option(page.status >= 400 && page.status <= 599, "error_pages", status + " is not from 400 to 599");
    detail::require_option(std::ranges::count(pages, page.status, &error_page::status) == 1, "error_pages",
                           status + " has two pages");
    headers().add("Content-Type", page.content_type);  // refuses a type that cannot be sent
  }
  return detail::make_filter<error_page_filter>(std::move(pages));
}

}  // namespace xf::http
