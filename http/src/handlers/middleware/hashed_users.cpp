#include "http/src/handlers/middleware/hashed_users.hpp"

#include <algorithm>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/random.hpp"
#include "sha256.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_remembered = 4096;
constexpr std::chrono::minutes remembered_for(1);

}  // namespace

hashed_users::hashed_users() : salt_(random_name()) {}

void hashed_users::add(const std::string& name, password_hash hash) {
  const auto [first, last] = users_.equal_range(name);
  const auto own = std::count_if(first, last, [&](const auto& user) { return user.second.cost() == hash.cost(); });
  if (own == std::ranges::count(decoys_, hash.cost(), &password_hash::cost)) {
    hash.matches("");
    decoys_.push_back(hash);
  }
  users_.emplace(name, std::move(hash));
}

xfuture<login_result> hashed_users::verify(std::string name, std::string password) {
  const digest credentials = sha256({salt_, ":", name, ":", password});
  const std::string key(credentials.begin(), credentials.end());
  if (is_remembered(key)) co_return login_result::admitted;

  const std::shared_ptr<shared_attempt> attempt = join_attempt(key);
  const permit turn = co_await attempt->turn.lock();
  if (attempt->result) co_return *attempt->result;

  bool is_right = false;
  const bool ran = co_await queue_.run([&] { is_right = compute(name, password); });
  if (!ran) co_return login_result::busy;
  if (is_right) remember(key);
  attempt->result = is_right ? login_result::admitted : login_result::refused;
  co_return *attempt->result;
}

// Each of the user's own hashes takes the place of a decoy of its cost.
bool hashed_users::compute(const std::string& name, const std::string& password) const {
  std::vector<password_hash> left = decoys_;
  for (auto [user, last] = users_.equal_range(name); user != last; ++user) {
    if (user->second.matches(password)) return true;
    left.erase(std::ranges::find(left, user->second.cost(), &password_hash::cost));
  }
  for (const password_hash& decoy : left) decoy.matches(password);
  return false;
}

std::shared_ptr<hashed_users::shared_attempt> hashed_users::join_attempt(const std::string& key) {
  const std::lock_guard guard(mutex_);
  if (const auto found = attempts_.find(key); found != attempts_.end()) {
    if (std::shared_ptr<shared_attempt> under_way = found->second.lock()) return under_way;
  }
  std::erase_if(attempts_, [](const auto& entry) { return entry.second.expired(); });
  auto begun = std::make_shared<shared_attempt>();
  attempts_[key] = begun;
  return begun;
}

bool hashed_users::is_remembered(const std::string& key) {
  const std::lock_guard guard(mutex_);
  const auto found = remembered_until_.find(key);
  return found != remembered_until_.end() && clock::now() < found->second;
}

void hashed_users::remember(const std::string& key) {
  const clock::time_point now = clock::now();
  const std::lock_guard guard(mutex_);
  std::erase_if(remembered_until_, [&](const auto& entry) { return entry.second <= now; });
  if (remembered_until_.size() < most_remembered) remembered_until_[key] = now + remembered_for;
}

}  // namespace xf::http::detail
