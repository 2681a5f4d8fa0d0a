#include <xfuture/http/files.hpp>

#include <algorithm>
#include <memory>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/handlers/files/file_answer.hpp"
#include "http/src/handlers/files/listing.hpp"
#include "http/src/handlers/files/media_type.hpp"
#include "http/src/handlers/files/shared_look.hpp"
#include "http/src/handlers/router/folder_redirect.hpp"
#include "http/src/handlers/router/path_check.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/target.hpp"

namespace xf::http {
namespace detail {
namespace {

// Without the slash at its start, and with each run of slashes as one.
std::string relative_path(std::string_view path) {
  std::string relative(path.substr(std::min(path.find_first_not_of('/'), path.size())));
  relative.erase(std::ranges::unique(relative, [](char a, char b) { return a == '/' && b == '/'; }).begin(),
                 relative.end());
  return relative;
}

bool is_plain_path(std::string_view relative) noexcept {
  while (!relative.empty()) {
    const std::string_view name = take_until(relative, '/');
    if (name.empty() || is_hidden(name)) return false;
  }
  return true;
}

bool has_encoded_slash(std::string_view raw_path) noexcept {
  return raw_path.find("%2F") != std::string_view::npos || raw_path.find("%2f") != std::string_view::npos;
}

void check_options(const files_options& options) {
  const auto require = [](bool condition, const std::string& fault) {
    if (!condition) throw exception(error_kind::argument, "", fault);
  };
  const auto names_a_file = [](std::string_view path) {
    return !path.empty() && !path.ends_with('/') && path.find('\0') == std::string_view::npos && is_plain_path(path);
  };
  for (const std::string& name : options.index) {
    require(names_a_file(name) && name.find('/') == std::string::npos, "an index page must be a file's bare name");
  }
  require(options.fallback.empty() || names_a_file(options.fallback),
          "the fallback must be a file's path under the root, such as index.html");
  headers trial{{"Cache-Control", options.cache_control}};
  for (const auto& [extension, type] : options.media_types) {
    trial.set("Content-Type", type);
    require(extension.starts_with('.') && type.find('/') != std::string::npos,
            "a media type needs an extension with its dot, such as .gpx, and a type such as text/xml");
  }
}

class file_tree final : public file_handler {
 public:
  file_tree(std::string_view root, const files_options& options)
      : root_(folder::checked(root, link_reach::beneath)), options_(options) {
    check_options(options);
    if (options.fallback.empty()) return;
    const shared_file page = folder_visit(root_, disk_wait::allowed).open(options.fallback);
    if (page == nullptr || !page->is_regular()) {
      throw exception(error_kind::not_found, root, "it has no file " + options.fallback + " to fall back on");
    }
  }

  reply call(request&& asked) override {
    if (asked.method() != "GET" && asked.method() != "HEAD") {
      response allowed = asked.method() == "OPTIONS" ? response(204) : plain_answer(405);
      return std::move(allowed).with_header("Allow", "GET, HEAD, OPTIONS");
    }
    if (std::optional<response> refusal = refusal_of_path(asked)) return std::move(*refusal);
    const bool may_be_listing = options_.listing && access::data_of(asked).raw_path.ends_with('/');
    return may_be_listing ? look(asked) : look_together(asked, options_.precompressed);
  }

  reply look(request& asked) const override {
    folder_visit quick(root_, disk_wait::refused);
    if (response given = answer(asked, quick); !quick.needs_wait() && !quick.needs_listing()) return given;
    return look_off_loop(std::move(asked), quick.needs_listing());
  }

 private:
  xfuture<response> look_off_loop(request asked, bool is_listing) const {
    std::optional<response> given;
    if (!is_listing) {
      is_listing = co_await wait_for_disk([&] {
        folder_visit patient(root_, disk_wait::allowed);
        given = answer(asked, patient);
        return patient.needs_listing();
      });
    }
    const auto list = [&](const token& stop) {
      folder_visit patient(root_, disk_wait::allowed, stop);
      patient.allow_listing();
      given = answer(asked, patient);
    };
    if (is_listing) co_await run_off_loop(access::account_of(asked), list, on_half_close::drop);
    co_return std::move(*given);
  }

  response answer(const request& asked, folder_visit& visit) const {
    const target_parts target = split_target(asked.target());
    const std::string relative = relative_path(asked.path());
    if (!asked.path().starts_with('/') || !is_plain_path(relative)) return plain_answer(404);

    // An encoded slash is a part of a name, and no file has such a name.
    if (!has_encoded_slash(target.path)) {
      if (std::optional<response> found = file_or_folder(asked, target, relative, visit)) return std::move(*found);
    }

    // A missing script or picture must not be answered with a page, and a page that stands for any path not be kept.
    if (!options_.fallback.empty() && !visit.was_denied() && media_type(relative).empty()) {
      if (shared_file page = visit.open(options_.fallback); page != nullptr && page->is_regular()) {
        return send(asked, std::move(page), options_.fallback, "no-cache", visit);
      }
    }
    return answer_without_file(visit);
  }

  std::optional<response> file_or_folder(const request& asked, const target_parts& target, const std::string& relative,
                                         folder_visit& visit) const {
    if (target.path.ends_with('/')) return page_of_folder(asked, relative, visit);
    if (relative.empty()) return redirect_into_folder(target);
    shared_file opened = visit.open(relative);
    if (opened == nullptr) return std::nullopt;
    if (opened->is_folder()) return redirect_into_folder(target);
    return send(asked, std::move(opened), relative, options_.cache_control, visit);
  }

  std::optional<response> page_of_folder(const request& asked, const std::string& relative, folder_visit& visit) const {
    for (const std::string& name : options_.index) {
      const std::string path = relative + name;
      if (shared_file page = visit.open(path); page != nullptr && page->is_regular()) {
        return send(asked, std::move(page), path, options_.cache_control, visit);
      }
    }
    if (!options_.listing || visit.was_denied()) return std::nullopt;
    const shared_file opened = visit.open(relative + '.');
    if (opened == nullptr || !opened->is_folder()) return std::nullopt;
    return visit.ask_to_list() ? list_folder(asked, *opened, relative, visit) : response();
  }

  response send(const request& asked, shared_file opened, const std::string& relative, std::string_view cache_control,
                folder_visit& visit) const {
    const std::string_view type = media_type(relative);
    return answer_with_file(
        {asked.method(), asked.headers()},
        {std::move(opened), relative, type.empty() ? unknown_media_type : type, cache_control, options_.precompressed},
        visit);
  }

  // Empty if it is not known.
  std::string_view media_type(std::string_view name) const noexcept {
    for (const auto& [extension, type] : options_.media_types) {
      if (has_extension(name, extension)) return type;
    }
    return known_media_type(name);
  }

  folder root_;
  files_options options_;
};

}  // namespace
}  // namespace detail

handler files(std::string_view root, const files_options& options) {
  return detail::adopt_handler(new detail::file_tree(root, options));
}

}  // namespace xf::http
