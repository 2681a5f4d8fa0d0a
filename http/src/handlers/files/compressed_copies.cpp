#include "http/src/handlers/files/compressed_copies.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <mutex>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"
#include "http/src/coding/encoder.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/handlers/files/file_body.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t largest_file = std::size_t{4} << 20;
constexpr std::size_t most_kept = std::size_t{32} << 20;
constexpr std::size_t cost_of_an_entry = 512;
constexpr std::size_t largest_compared_on_a_loop = std::size_t{256} << 10;
constexpr std::size_t compared_piece = std::size_t{64} << 10;
// Reading and comparing is about so many times as fast as compressing.
constexpr std::size_t speed_of_comparing = 16;

using tag_text = std::array<char, 34>;

struct copy_key {
  tag_text tag;
  std::string_view coding;  // static text

  friend auto operator<=>(const copy_key&, const copy_key&) = default;
};

struct kept_copy {
  std::size_t cost() const noexcept { return plain.size() + coded.size() + cost_of_an_entry; }

  copy_key key;
  bytes plain;
  bytes coded;
};

class copy_store {
 public:
  std::optional<kept_copy> find(const copy_key& key) {
    const std::lock_guard guard(mutex_);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return std::nullopt;
    by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
    return *found->second;
  }

  void keep(const kept_copy& made) {
    std::list<kept_copy> outside = {made};  // so that no memory is freed under the lock
    const std::lock_guard guard(mutex_);
    const auto [entry, is_new] = by_key_.try_emplace(made.key, outside.begin());
    if (!is_new) remove(std::exchange(entry->second, outside.begin()), outside);
    by_last_use_.splice(by_last_use_.end(), outside, outside.begin());
    cost_ += made.cost();
    while (cost_ > most_kept) {
      by_key_.erase(by_last_use_.front().key);
      remove(by_last_use_.begin(), outside);
    }
  }

 private:
  void remove(std::list<kept_copy>::iterator old, std::list<kept_copy>& outside) noexcept {
    cost_ -= old->cost();
    outside.splice(outside.end(), by_last_use_, old);
  }

  std::mutex mutex_;
  std::list<kept_copy> by_last_use_;
  std::map<copy_key, std::list<kept_copy>::iterator> by_key_;
  std::size_t cost_ = 0;
};

// Never destroyed, since the pool may still be at work while the process exits.
copy_store& kept_copies() {
  static auto* const store = new copy_store;
  return *store;
}

std::optional<bytes> find_copy(const copy_key& key, const body& content, disk_wait wait) {
  std::optional<kept_copy> found = kept_copies().find(key);
  if (!found || found->plain.size() != content.size()) return std::nullopt;
  for (std::string_view rest = found->plain.view(); !rest.empty();) {
    const piece next = peek_at(content, found->plain.size() - rest.size(), compared_piece, wait);
    if (!next || !rest.starts_with(next->view())) return std::nullopt;
    rest.remove_prefix(next->size());
  }
  return std::move(found->coded);
}

// So that threads which want the same copy at once wait for the first, and do not all make it.
std::mutex& lock_for_making(const copy_key& key) noexcept {
  static std::array<std::mutex, 64> locks;
  return locks[std::hash<std::string_view>()({key.tag.data(), key.tag.size()}) % locks.size()];
}

std::optional<bytes> make_copy(const copy_key& key, const body& content, const account_handle& account) {
  const std::size_t size = content.size().value_or(0);
  memory_charge room(account);
  if (room.try_set((2 * size) + coding::memory_of_encoder(key.coding))) return std::nullopt;
  // In strings of the right size, since the pool would round them up to a power of two.
  std::string plain;
  plain.reserve(size);
  while (plain.size() < size) {
    const bytes next = peek_at(content, plain.size(), compared_piece, disk_wait::allowed).value();
    plain.append(next.view());
  }
  std::string coded = coding::encode_whole(key.coding, plain);
  coded.shrink_to_fit();
  const kept_copy made{key, std::move(plain), std::move(coded)};
  kept_copies().keep(made);
  return made.coded;
}

}  // namespace

bool is_static_file(const response& answer) noexcept {
  const body& content = answer.body();
  const body_source* const source = access::source_of(content);
  const std::string_view tag = answer.header("etag").value_or("");
  return tag.size() == sizeof(tag_text) && tag.starts_with('"') && answer.header("accept-ranges") == "bytes" &&
         answer.status() == 200 && (source == nullptr || source->is_file()) && !access::has_trailers(content) &&
         content.size() <= largest_file;
}

xfuture<std::optional<bytes>> compressed_copy(const response& answer, std::string_view coding, account_handle account) {
  copy_key key{{}, coding};
  answer.header("etag").value_or("").copy(key.tag.data(), key.tag.size());
  const body& content = answer.body();
  const std::size_t size = content.size().value_or(0);
  std::optional<bytes> found;
  const auto unless_it_fails = [&found](auto get) {
    try {
      found = get();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the sending meets the fault too, and reports it
    }
  };

  if (size <= largest_compared_on_a_loop) {
    if (!content.in_memory()) {
      if (is_turn_over()) co_await wait_for_turn(account);
      count_work(size / speed_of_comparing);
    }
    unless_it_fails([&] { return find_copy(key, content, disk_wait::refused); });
    if (found) co_return found;
  }
  // It looks again, since another request may have made the copy while this one stood in line.
  co_await run_off_loop(account, [&](const token& /*stop*/) {
    unless_it_fails([&] { return find_copy(key, content, disk_wait::allowed); });
    if (found) return;
    const std::lock_guard making(lock_for_making(key));
    unless_it_fails([&] { return find_copy(key, content, disk_wait::allowed); });
    if (!found) unless_it_fails([&] { return make_copy(key, content, account); });
  });
  co_return found;
}

}  // namespace xf::http::detail
