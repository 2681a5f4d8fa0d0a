#include "api/src/acme/storage.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <xfuture/core.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/save.hpp>

#include "api/src/acme/keys.hpp"
#include "api/src/auth/crypto.hpp"

namespace xf::api::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_version = "v1";
constexpr std::size_t longest_host_in_a_folder = 64;
constexpr std::size_t largest_account_key = std::size_t{64} * 1024;
constexpr std::chrono::milliseconds time_between_lock_tries(100);

// The host is for people, and the digest tells apart two authorities on one host.
std::string folder_name_for(const std::string& directory_url) {
  std::string name(http::request("GET", directory_url).host().substr(0, longest_host_in_a_folder));
  std::ranges::replace_if(name, [](char c) { return c == ':' || c == '[' || c == ']' || c == '/'; }, '_');
  name += '-';
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char each : sha256(directory_url).substr(0, 8)) {
    const auto octet = static_cast<unsigned char>(each);
    name.append({digits[octet >> 4], digits[octet & 15]});
  }
  return name;
}

void require_call(bool succeeded, std::string_view verb, const std::string& path) {
  if (const int cause = errno; !succeeded) error::from_errno(std::string(verb) + ' ' + path, cause).raise();
}

void make_private_folders(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return;
  if (path.has_relative_path()) make_private_folders(path.parent_path());
  require_call(::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST, "make the folder", path);
}

// Null, with `errno` set, if it cannot be opened.
std::shared_ptr<std::FILE> open_private(const std::string& path, int flags) {
  const int opened = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (opened < 0) return nullptr;
  std::FILE* const file = ::fdopen(opened, "r");
  if (file != nullptr) return {file, [](std::FILE* done) { std::fclose(done); }};
  ::close(opened);
  throw std::bad_alloc();
}

std::optional<std::string> read_account_key(const std::string& path) {
  const std::shared_ptr<std::FILE> file = open_private(path, O_RDONLY);
  if (file == nullptr && errno == ENOENT) return std::nullopt;
  require_call(file != nullptr, "read", path);
  std::string content(largest_account_key, '\0');
  content.resize(std::fread(content.data(), 1, content.size(), file.get()));
  require_call(std::ferror(file.get()) == 0, "read", path);
  return content;
}

// Authorities limit how many certificates they issue, so a shutdown may not cost one.
xfuture<void> store_privately(std::string path, std::string content) {
  const http::save_options options{.sync = true, .permissions = S_IRUSR | S_IWUSR};
  co_await xf::shield(http::save(std::move(content), std::move(path), options));
}

}  // namespace

acme_storage::acme_storage(const std::string& root, const std::string& directory_url)
    : folder_((fs::absolute(root) / format_version / folder_name_for(directory_url)).string()) {}

std::optional<error> acme_storage::fault() const {
  fs::path nearest = certificates();
  std::error_code ignored;
  while (!fs::exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (::faccessat(AT_FDCWD, (nearest / ".").c_str(), W_OK | X_OK, AT_EACCESS) == 0) return std::nullopt;
  const int cause = errno;
  return error::from_errno("store certificates in " + nearest.string(), cause);
}

xfuture<storage_lock> acme_storage::lock() const {
  const std::string path = folder_ + "/lock";
  const auto try_once = [&]() -> storage_lock {
    make_private_folders(certificates());
    if (const std::optional<error> cause = fault()) cause->raise();
    storage_lock file = open_private(path, O_RDWR | O_CREAT);
    require_call(file != nullptr, "open", path);
    if (::flock(::fileno(file.get()), LOCK_EX | LOCK_NB) == 0) return file;
    require_call(errno == EWOULDBLOCK, "lock", path);
    return nullptr;
  };
  // A thread that waited in `flock` could not be cancelled.
  for (bool is_first = true;; is_first = false) {
    if (storage_lock held = co_await xf::blocking(try_once)) co_return held;
    if (is_first) log_info("waiting for another process to finish with the certificates", {{"lock", path}});
    co_await xf::sleep(time_between_lock_tries);
  }
}

bool acme_storage::lacks(const std::string& name) const {
  std::error_code failure;
  return !fs::exists(path_of(name), failure) && !failure;
}

std::optional<tls::certificate> acme_storage::load(const std::string& name) const {
  const std::string path = path_of(name);
  try {
    tls::certificate stored = tls::certificate::from_files(path, path);
    if (std::ranges::count(stored.names(), name) != 0) return stored;
    log_warning("a stored certificate is for another name", {{"file", path}});
  } catch (const exception& failure) {
    if (failure.error().is(error_kind::not_found) || failure.error().code() == std::errc::not_a_directory) return {};
    log_warning("a stored certificate cannot be used", {{"error", failure.error()}});
  }
  return std::nullopt;
}

xfuture<void> acme_storage::store(const std::string& name, std::string key_and_chain) const {
  return store_privately(path_of(name), std::move(key_and_chain));
}

xfuture<jwt_key> acme_storage::account_key() const {
  const std::string path = folder_ + "/account.pem";
  std::optional<std::string> pem = co_await xf::blocking([&] { return read_account_key(path); });
  if (!pem) {
    pem = new_key_pem();
    co_await store_privately(path, *pem);
  }
  if (pem->find("PRIVATE KEY-----") == std::string::npos) {
    throw exception(error_kind::argument, "read " + path, "it holds no private key; remove it to open a new account");
  }
  try {
    co_return jwt_key::from_pem(*pem);
  } catch (const exception& failure) {
    error(error_kind::argument, "read " + path, "", failure.error()).raise();
  }
}

}  // namespace xf::api::detail
