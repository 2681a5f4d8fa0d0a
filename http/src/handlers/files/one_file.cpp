#include <algorithm>
#include <memory>

#include <xfuture/http/files.hpp>

#include "http/internal/access.hpp"
#include "http/src/handlers/files/file_answer.hpp"
#include "http/src/handlers/files/shared_look.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/escape.hpp"

namespace xf::http {
namespace detail {
namespace {

// Clients that do not know the second form get what is safe of the name.
std::string attachment_named(std::string_view name) {
  std::string plain(name);
  const auto is_unsafe = [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '%'; };
  std::ranges::replace_if(plain, is_unsafe, '_');
  const std::string value = "attachment; filename=\"" + plain + '"';
  return plain == name ? value : value + "; filename*=UTF-8''" + percent_encode(name);
}

struct single_file {
  single_file(std::string_view path, const file_options& given)
      : name(path.substr(path.rfind('/') + 1)), options(given) {
    if (path.find('\0') != std::string_view::npos) {
      throw exception(error_kind::argument, "serve a file", "its path holds a NUL");
    }
    path.remove_suffix(name.size());
    parent = {path.empty() ? "." : std::string(path), link_reach::anywhere};
    if (options.content_type.empty()) options.content_type = media_type_of(name);
    const headers trial{{"Content-Type", options.content_type}, {"Cache-Control", options.cache_control}};
  }

  response answer(const file_question& asked, folder_visit& visit) const {
    shared_file opened = visit.open(name);
    if (opened == nullptr || !opened->is_regular()) return answer_without_file(visit);
    response given = answer_with_file(
        asked, {std::move(opened), name, options.content_type, options.cache_control, options.precompressed}, visit);
    if (!options.download_name.empty() && given.status() < 300) {
      given.headers().add("Content-Disposition", attachment_named(options.download_name));
    }
    return given;
  }

  folder parent;
  std::string name;
  file_options options;
};

reply serve_one(const std::shared_ptr<const single_file>& served, const request& asked) {
  folder_visit quick(served->parent, disk_wait::refused);
  if (response given = served->answer({asked.method(), asked.headers()}, quick); !quick.needs_wait()) return given;
  return wait_for_disk([served, method = std::string(asked.method()), fields = asked.headers()] {
    folder_visit patient(served->parent, disk_wait::allowed);
    return served->answer({method, fields}, patient);
  });
}

class one_file final : public file_handler {
 public:
  explicit one_file(std::shared_ptr<const single_file> served) noexcept : served_(std::move(served)) {}

  reply call(request&& asked) override { return look_together(asked, served_->options.precompressed); }
  reply look(request& asked) const override { return serve_one(served_, asked); }

 private:
  std::shared_ptr<const single_file> served_;
};

}  // namespace
}  // namespace detail

handler file(std::string_view path, const file_options& options) {
  auto served = std::make_shared<detail::single_file>(path, options);
  served->parent = detail::folder::checked(served->parent.path, detail::link_reach::anywhere);
  const detail::shared_file opened =
      detail::folder_visit(served->parent, detail::disk_wait::allowed).open(served->name);
  if (opened == nullptr || !opened->is_regular()) {
    throw exception(error_kind::not_found, path, "it is not a file that can be read");
  }
  return detail::adopt_handler(new detail::one_file(std::move(served)));
}

// Nothing is known of its file system, so it is always opened on the pool.
xfuture<response> file(const request& asked, std::string_view path, const file_options& options) {
  try {
    return detail::as_future(detail::serve_one(std::make_shared<detail::single_file>(path, options), asked));
  } catch (const exception& refusal) {
    return failed<response>(refusal.error());
  }
}

}  // namespace xf::http
