#include "api/src/acme/managed_name.hpp"

#include <algorithm>

#include "api/src/auth/crypto.hpp"

namespace xf::api::detail {
namespace {

constexpr std::chrono::seconds longest_failure_pause = std::chrono::hours(6);
constexpr std::chrono::seconds far_off = std::chrono::years(1);
// The last third of a certificate's life then has room for ten attempts.
constexpr int pauses_in_a_life = 30;

std::chrono::seconds life_of(const tls::certificate& given) noexcept {
  return given.valid_until() - given.valid_from();
}

// Servers that failed together should not come back together.
clock::duration up_to_a_quarter_less(clock::duration pause) {
  return pause - (pause / 1024 * static_cast<unsigned char>(random_bytes(1).front()));
}

}  // namespace

std::optional<tls::certificate> managed_name::certificate() const {
  const std::lock_guard guard(mutex_);
  return certificate_;
}

// In milliseconds, since a certificate's dates may lie centuries past what nanoseconds can count.
clock::duration managed_name::time_until_renewal() const {
  using std::chrono::milliseconds;
  if (!certificate_ || has_lost_file_) return {};
  const auto renewal = certificate_->valid_until() - (milliseconds(life_of(*certificate_)) / 3);
  const milliseconds left = renewal - std::chrono::floor<milliseconds>(std::chrono::system_clock::now());
  return std::clamp<milliseconds>(left, {}, far_off);
}

bool managed_name::needs_order() const {
  const std::lock_guard guard(mutex_);
  return time_until_renewal() == clock::duration::zero();
}

std::string managed_name::unstored() const {
  const std::lock_guard guard(mutex_);
  return unstored_;
}

clock::duration managed_name::time_until_due() const {
  const std::lock_guard guard(mutex_);
  const clock::duration until_work = unstored_.empty() ? time_until_renewal() : clock::duration::zero();
  return std::max(until_work, paused_until_ - clock::now());
}

std::vector<acme_challenge> managed_name::in_order_of_promise(std::vector<acme_challenge> allowed) const {
  const std::lock_guard guard(mutex_);
  const auto proven = std::ranges::find_if(allowed, [&](acme_challenge each) { return each == proven_by_; });
  if (proven != allowed.end()) std::rotate(allowed.begin(), proven, proven + 1);
  return allowed;
}

bool managed_name::adopt(const tls::certificate& stored) {
  const std::lock_guard guard(mutex_);
  if (certificate_ && !has_lost_file_ && stored.valid_until() <= certificate_->valid_until()) return false;
  certificate_ = stored;
  has_lost_file_ = false;
  unstored_.clear();
  return true;
}

void managed_name::note_issued(const issued_certificate& issued) {
  const std::lock_guard guard(mutex_);
  certificate_ = issued.certificate;
  has_lost_file_ = false;
  unstored_ = issued.key_and_chain;
  proven_by_ = issued.proven_by;
}

void managed_name::note_stored() {
  const std::lock_guard guard(mutex_);
  unstored_.clear();
}

void managed_name::note_missing_file() {
  const std::lock_guard guard(mutex_);
  has_lost_file_ = unstored_.empty();
}

void managed_name::note_success() {
  const std::lock_guard guard(mutex_);
  pause_ = {};
  paused_until_ = {};
}

clock::duration managed_name::note_failure(clock::duration first_pause, clock::duration asked) {
  const std::lock_guard guard(mutex_);
  std::chrono::seconds longest = longest_failure_pause;
  if (certificate_) longest = std::clamp(life_of(*certificate_) / pauses_in_a_life, std::chrono::seconds(0), longest);
  pause_ = std::max(first_pause, std::min<clock::duration>(pause_ * 2, longest));
  failed_at_ = clock::now();
  asked_until_ = failed_at_ + asked;
  paused_until_ = std::max(failed_at_ + up_to_a_quarter_less(pause_), asked_until_);
  return paused_until_ - failed_at_;
}

void managed_name::shorten_pause(clock::duration first_pause) {
  const std::lock_guard guard(mutex_);
  paused_until_ = std::min(paused_until_, std::max(failed_at_ + first_pause, asked_until_));
}

}  // namespace xf::api::detail
