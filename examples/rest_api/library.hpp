#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/api/values.hpp>
#include <xfuture/core/metrics.hpp>
#include <xfuture/websocket/hub.hpp>

namespace notes {

inline constexpr std::size_t most_attachments = 10;

/// What a client may write.
struct draft {
  xf::api::text<1, 200> title;
  xf::api::defaulted<xf::api::text<0, 10'000>> text = "";
  xf::api::defaulted<xf::api::between<int, 0, 5>> stars = 0;
  std::optional<std::chrono::sys_seconds> expires = {};
};

struct attachment {
  std::int64_t id = 0;
  std::string name;  ///< the client's, and so never part of a path
  std::uint64_t size = 0;
};

struct note {
  std::int64_t id = 0;
  draft content;
  std::vector<attachment> attachments = {};
};

struct change {
  enum class action : std::uint8_t { created, updated, deleted };

  action kind = action::created;
  std::int64_t id = 0;
};

/// Every user's notes, in memory, and a temporary folder for their files. It stands in for a database, and is for any
/// thread. A missing note is a 404, and a full notebook a 409.
class library {
 public:
  explicit library(const xf::metric_registry& metrics);
  ~library();

  std::vector<note> list(const std::string& owner, int min_stars);
  note find(const std::string& owner, std::int64_t id);
  note add(const std::string& owner, draft content);
  note replace(const std::string& owner, std::int64_t id, draft content);
  note attach(const std::string& owner, std::int64_t id, const std::vector<attachment>& files);
  /// These two resolve once the notes' files have gone too.
  xf::xfuture<void> remove(const std::string& owner, std::int64_t id);
  xf::xfuture<void> remove_expired();

  attachment new_attachment(std::string name) { return {++last_attachment_, std::move(name)}; }
  std::string path_of(const attachment& file) const { return folder_ + '/' + std::to_string(file.id); }
  xf::xfuture<void> erase_files(const std::vector<attachment>& files) const;
  const std::string& folder() const noexcept { return folder_; }

  /// Each owner's name is a topic, whose messages are their `change`s.
  const xf::websocket::hub& changes() const noexcept { return changes_; }

 private:
  struct notebook {
    std::map<std::int64_t, note> notes;
    std::int64_t last_id = 0;
  };

  // Under the lock, so that followers hear of changes in their order.
  note& at(const std::string& owner, std::int64_t id);
  void announce(const std::string& owner, const change& news) const;

  const xf::counter changed_;
  const xf::websocket::hub changes_;
  std::string folder_;
  std::atomic<std::int64_t> last_attachment_{0};
  std::mutex mutex_;
  std::map<std::string, notebook> notebooks_;
};

}  // namespace notes
