#include <xfuture/api/explorer.hpp>

#include <array>
#include <optional>
#include <vector>

#include <xfuture/http/error.hpp>
#include <xfuture/http/files.hpp>

#include "api/src/paths.hpp"

// The page's script and files come from its own route, by a query, so that one route is enough.
namespace xf::api {
namespace {

// tests/api/outside/package.json has the same release, and its test checks the hashes.
constexpr std::string_view release_url = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0/";

struct asset {
  std::string_view name;
  std::string_view hash;
};
constexpr std::array<asset, 2> assets = {{
    {"swagger-ui.css", "sha384-z/AtSaOHGn5MJ5auAHXUypohywlIWLBZo1jeGmhdpVIbCnFhxAH92cwdV41oyINc"},
    {"swagger-ui-bundle.js", "sha384-fUpRgC19yPykTqzdrUbdAg8NTiu16NEKf9U12J+IJWCg8/1mEI8f2+PEIz60Wyd+"},
}};

// Without a validator, the document's address goes to no other site.
constexpr std::string_view start_script = R"(const domNode = document.getElementById("explorer");
if (window.SwaggerUIBundle) {
  SwaggerUIBundle({domNode, url: domNode.dataset.url, validatorUrl: null, tryItOutEnabled: true});
} else {
  document.getElementById("failure").hidden = false;
}
)";

// Swagger UI's own style leaves a margin around the page, and on a phone it overflows and covers the answers.
constexpr std::string_view page_style = R"(<style>
body { margin: 0; }
#failure { max-width: 40rem; margin: 3rem auto; padding: 0 1.25rem; font: 1.05rem/1.6 system-ui, sans-serif; }
@media (max-width: 40rem) {
  #explorer .wrapper { padding: 0 8px; }
  #explorer .info { margin: 24px 0 0; }
  #explorer .responses-inner { padding: 8px; }
  #explorer .response-col_links, #explorer .download-contents, #explorer .highlight-code .copy-to-clipboard {
    display: none;
  }
}
</style>
)";

std::string as_html(std::string_view content) {
  std::string escaped;
  for (const char c : content) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += "&#" + std::to_string(static_cast<int>(c)) + ';';
    }
  }
  return escaped;
}

class explorer_page {
 public:
  explorer_page(std::string_view document_url, const explorer_options& options)
      : document_url_(document_url), title_(options.title) {
    if (options.folder.empty()) return;
    for (const asset& each : assets) files_.push_back(http::file(options.folder + '/' + std::string(each.name)));
  }

  xfuture<http::response> operator()(http::request asked) const {
    const std::optional<std::string> wanted = asked.query("file");
    if (!wanted) return resolved(page(asked.mount_path()));
    if (*wanted == "start.js") {
      return resolved(http::response(200, {{"Content-Type", "text/javascript; charset=utf-8"}}, start_script));
    }
    for (std::size_t index = 0; index < files_.size(); ++index) {
      if (*wanted == assets[index].name) return files_[index](std::move(asked));
    }
    return resolved(http::response(http::error(404)));
  }

 private:
  std::string link_to(std::string_view attribute, const asset& file) const {
    const std::string start = std::string(attribute) + "=\"";
    if (!files_.empty()) return start + "?file=" + std::string(file.name) + '"';
    return start + std::string(release_url) + std::string(file.name) + R"(" crossorigin="anonymous" integrity=")" +
           std::string(file.hash) + '"';
  }

  std::string document_url_below(std::string_view mount_path) const {
    const std::string prefix = detail::encode_path(mount_path);
    const bool is_a_path = document_url_.starts_with('/') && !document_url_.starts_with("//");
    return is_a_path && !document_url_.starts_with(prefix + '/') ? prefix + document_url_ : document_url_;
  }

  http::response page(std::string_view mount_path) const {
    std::string html = "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n";
    html += "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";
    html += "<title>" + as_html(title_) + "</title>\n";
    html += "<link rel=\"stylesheet\" " + link_to("href", assets[0]) + ">\n";
    html += page_style;
    const std::string url = as_html(document_url_below(mount_path));
    html += R"(<div id="explorer" data-url=")" + url + "\"></div>\n";
    html += R"(<p id="failure" hidden>The browser could not load Swagger UI from )";
    html += files_.empty() ? "cdn.jsdelivr.net. The server can provide it instead, from a folder that holds the npm "
                             "package swagger-ui-dist. "
                           : "this server. ";
    html +=
        "The API itself needs no explorer: <a href=\"" + url + "\">its OpenAPI document</a> lists the routes.</p>\n";
    html += "<script " + link_to("src", assets[1]) + "></script>\n<script src=\"?file=start.js\"></script>\n</html>\n";

    const std::string sources = files_.empty() ? "'self' " + std::string(release_url) : "'self'";
    return http::html(std::move(html))
        .with_header("Content-Security-Policy", "default-src 'none'; script-src " + sources + "; style-src " + sources +
                                                    " 'unsafe-inline'; img-src 'self' data: blob:; connect-src *; "
                                                    "base-uri 'none'; frame-ancestors 'self'");
  }

  std::string document_url_;
  std::string title_;
  std::vector<http::handler> files_;  // one for each asset, or none
};

}  // namespace

http::handler explorer(std::string_view document_url, const explorer_options& options) {
  if (document_url.empty()) throw exception(error_kind::argument, "api::explorer", "the document's URL is empty");
  return explorer_page(document_url, options);
}

}  // namespace xf::api
