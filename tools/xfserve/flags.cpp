#include "flags.hpp"

#include <stdexcept>

#include <CLI/CLI.hpp>

namespace xfserve {

std::optional<flags> read_flags(int argc, char** argv) {
  flags given;
  CLI::App parser("Serves HTTP and HTTPS as a JSON file describes, or the files of a folder, until SIGINT or SIGTERM.",
                  "xfserve");
  // Not required(): CLI11 would report a missing file ahead of the unknown flag that was typed in its place.
  const CLI::Option* const file =
      parser.add_option("FILE", given.file, "The configuration, or a folder")->type_name("");
  parser.add_flag("--check", given.check_only, "Check FILE and the files that it names, change nothing, and exit");
  const CLI::Option* const listen = parser.add_option("--listen", given.listen, "Where to serve a folder")
                                        ->type_name("HOST:PORT")
                                        ->capture_default_str();
  parser.set_version_flag("--version", "xfserve " XFUTURE_VERSION);
  parser.footer(R"(SIGHUP reloads the routes, middleware and certificates of FILE. SIGUSR1 reopens the access logs.

A small FILE:
  {
    "listeners": [{ "address": "127.0.0.1:8080" }],
    "routes": [{ "path": "/", "respond": { "body": "hello" } }]
  })");
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& answer) {
    parser.exit(answer);
    return std::nullopt;
  }
  if (file->count() == 0) throw std::invalid_argument("name a configuration file or a folder; see xfserve --help");
  given.is_folder = CLI::ExistingDirectory(given.file).empty();
  if (listen->count() != 0 && !given.is_folder) {
    throw std::invalid_argument("--listen is for a folder, and " + given.file + " is not one");
  }
  return given;
}

}  // namespace xfserve
