#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/core/semaphore.hpp>

#include "http/src/handlers/middleware/hashing_queue.hpp"
#include "http/src/handlers/middleware/password_hash.hpp"

namespace xf::http::detail {

enum class login_result : std::uint8_t { admitted, refused, busy };

/// The users whose passwords are known by their hashes. Once all are added, any number of loops may use it.
class hashed_users {
 public:
  hashed_users();

  /// A user may have several. It blocks to try a hash whose cost is new, and throws if that cannot be verified.
  void add(const std::string& name, password_hash hash);
  bool empty() const noexcept { return users_.empty(); }
  bool has(const std::string& name) const { return users_.contains(name); }

  /// A refusal takes as long for one name as for any other. It borrows this object until its future ends.
  /// Cancelling leaves the queue, and waits for a hash that is being computed.
  xfuture<login_result> verify(std::string name, std::string password);

 private:
  // The requests that bring the same credentials at once take turns, and the first to get an answer tells the rest.
  struct shared_attempt {
    xf::mutex turn;
    std::optional<login_result> result;
  };

  std::shared_ptr<shared_attempt> join_attempt(const std::string& key);
  bool is_remembered(const std::string& key);
  void remember(const std::string& key);
  bool compute(const std::string& name, const std::string& password) const;

  std::multimap<std::string, password_hash> users_;
  std::vector<password_hash> decoys_;  // of each cost, as many as any one user has
  const std::string salt_;             // of the keys, which stand for credentials
  hashing_queue queue_;

  std::mutex mutex_;  // for the two below
  std::map<std::string, std::weak_ptr<shared_attempt>> attempts_;
  std::map<std::string, clock::time_point> remembered_until_;
};

}  // namespace xf::http::detail
