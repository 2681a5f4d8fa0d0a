#include <xfuture/http/files.hpp>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {

http::handler read_files(const setting& files) {
  files.allow_only({"root", "index", "listing", "precompressed", "fallback", "cache_control", "media_types"});
  const setting root = files.require("root");
  const std::string path = root.path();
  http::files_options options;
  // Making the handler anew after each option lays a fault at the key that brought it.
  const auto make = [&](const setting& latest) { return latest.blame([&] { return http::files(path, options); }); };
  make(root);

  if (const auto index = files.find("index")) {
    options.index.clear();
    for (const setting& name : index->as_items()) options.index.push_back(name.text());
    make(*index);
  }
  if (const auto fallback = files.find("fallback")) {
    options.fallback = fallback->text();
    make(*fallback);
  }
  if (const auto cache_control = files.find("cache_control")) {
    options.cache_control = cache_control->text();
    make(*cache_control);
  }
  if (const auto types = files.find("media_types")) {
    for (const setting& type : types->members()) options.media_types.emplace_back(type.key(), type.text());
    make(*types);
  }
  if (const auto listing = files.find("listing")) options.listing = listing->boolean();
  if (const auto precompressed = files.find("precompressed")) options.precompressed = precompressed->boolean();
  return make(files);
}

}  // namespace xf::conf::detail
