#include "http/src/handlers/files/validators.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <ctime>
#include <functional>
#include <memory>

#include <openssl/evp.h>

#include "http/src/handlers/files/recent_table.hpp"

// A size and a time do not tell versions apart, since reproducible builds give every file the same time. What is kept
// here are facts about the machine's files, so all handlers share it, and it outlasts a reload.
namespace xf::http::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using version_id = std::array<unsigned char, 16>;

constexpr std::uint64_t largest_hashed_file = std::uint64_t{64} << 20;
constexpr std::uint64_t hashed_piece = std::uint64_t{256} << 10;
// Builds put 1970 in place of a time, or the first day of 1980, which is the earliest that a ZIP file holds.
constexpr std::int64_t earliest_true_time = 315'705'600;

nanoseconds since_epoch(const timespec& time) noexcept {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

nanoseconds wall_time() noexcept { return std::chrono::system_clock::now().time_since_epoch(); }

/// A file's hash, and the state of the file that it is for.
struct known_hash {
  // A change in the same tick of the kernel's clock leaves the ctime as it was, and a write sets it before it copies.
  // So a hash that was begun soon after a change serves only for a moment, and is then made once more.
  bool is_for(const open_file& file) const noexcept {
    constexpr nanoseconds tick = 20ms;
    constexpr nanoseconds settled = 2s;
    if (begun == 0ns || changed != since_epoch(file.changed()) || size != file.size()) return false;
    const nanoseconds age = std::chrono::abs(begun - changed);
    const bool counts_whole_seconds = file.changed().tv_nsec == 0;
    return age >= settled || (age >= tick && !counts_whole_seconds && wall_time() < changed + settled);
  }

  version_id hash{};
  std::uint64_t size = 0;
  nanoseconds changed{};
  nanoseconds begun{};
};

/// The version that a path last had, and the dates that have gone out for it.
struct known_dates {
  version_id version{};
  std::int64_t earliest = 0;  // that this version may have
  std::int64_t latest = 0;    // that any has had
};

constinit recent_table<known_hash> hashes_by_inode;
constinit recent_table<known_dates> dates_by_path;
// Only threads that may wait take these, so that a crowd which asks for a new file reads it once.
constinit std::array<std::mutex, 256> hashing_locks;

// It changes with every change to the file, but a copy has another.
version_id id_from_metadata(const open_file& file) noexcept {
  const std::array<std::uint64_t, 2> words = {
      static_cast<std::uint64_t>(since_epoch(file.changed()).count()),
      (recent_table<known_hash>::hash_of({file.inode()[1], 0}) << 32) + file.size() + file.modified().tv_sec};
  return std::bit_cast<version_id>(words);
}

// Nothing if the file has changed since it was opened.
std::optional<version_id> hash_content(const open_file& file) {
  const auto require = [](bool succeeded) {
    if (!succeeded) throw exception(error_kind::internal, "SHA-256", "OpenSSL could not compute it");
  };
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(state != nullptr && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1);
  try {
    for (std::uint64_t at = 0; at < file.size();) {
      const bytes next = *file.read(at, std::min(file.size() - at, hashed_piece), disk_wait::allowed);
      require(EVP_DigestUpdate(state.get(), next.data(), next.size()) == 1);
      at += next.size();
    }
  } catch (const exception&) {
    if (!file.has_changed()) throw;
  }
  if (file.has_changed()) return std::nullopt;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  require(EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) == 1);
  version_id start;
  std::copy_n(digest.begin(), start.size(), start.begin());
  return start;
}

std::optional<version_id> version_of(const open_file& file, folder_visit& visit) {
  if (file.size() > largest_hashed_file) return id_from_metadata(file);
  const auto look_up = [&] {
    return hashes_by_inode.with(file.inode(), [&](const known_hash& known) {
      return known.is_for(file) ? std::optional(known.hash) : std::nullopt;
    });
  };
  if (const std::optional<version_id> known = look_up()) return known;
  if (!visit.ask_to_wait()) return std::nullopt;

  const std::lock_guard guard(hashing_locks[recent_table<known_hash>::hash_of(file.inode()) % hashing_locks.size()]);
  if (const std::optional<version_id> known = look_up()) return known;
  const nanoseconds begun = wall_time();
  const std::optional<version_id> hash = hash_content(file);
  if (!hash) return id_from_metadata(file);
  hashes_by_inode.with(file.inode(),
                       [&](known_hash& known) { known = {*hash, file.size(), since_epoch(file.changed()), begun}; });
  return hash;
}

// A new version gets a later date than the one before it, whatever time its file has.
std::int64_t date_of(const open_file& file, const version_id& version, known_dates& known, std::int64_t now) noexcept {
  const timespec& time = file.modified().tv_sec < earliest_true_time ? file.changed() : file.modified();
  const std::int64_t own = std::clamp<std::int64_t>(time.tv_sec, 0, now);
  if (std::exchange(known.version, version) != version) {
    known.earliest = own > known.latest || known.latest == 0 ? 0 : now + (known.latest >= now ? 1 : 0);
  }
  const std::int64_t date = std::max(own, known.earliest);
  known.latest = std::max(known.latest, date);
  return date;
}

bytes tag_of(const version_id& version, std::string_view coding) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::array<char, 48> tag{'"'};
  char* end = &tag[1];
  for (const unsigned char byte : version) {
    *end++ = digits[byte / 16];
    *end++ = digits[byte % 16];
  }
  if (!coding.empty()) *end++ = '-';
  end = std::ranges::copy(coding, end).out;
  *end++ = '"';
  return std::string_view(tag.data(), end);
}

}  // namespace

std::optional<validators> validators_of(const open_file& sent, std::string_view relative, std::string_view coding,
                                        folder_visit& visit) {
  const std::optional<version_id> version = version_of(sent, visit);
  if (!version) return std::nullopt;
  const std::int64_t now = std::time(nullptr);
  const std::hash<std::string_view> hash;
  const std::int64_t modified =
      dates_by_path.with({hash(visit.root().path) + hash(coding), hash(relative)},
                         [&](known_dates& known) { return date_of(sent, *version, known, now); });
  return validators{tag_of(*version, coding), modified, now};
}

}  // namespace xf::http::detail
