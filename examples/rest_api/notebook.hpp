#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <xfuture/core.hpp>

namespace notes {

/// What a client may write.
struct draft {
  std::string title;
  std::string text;
  int stars = 0;
};

struct attachment {
  std::string name;  ///< the client's, and so never part of a path
  std::uint64_t size = 0;
  std::string path;
};

struct note {
  int id = 0;
  draft content;
  std::vector<attachment> attachments = {};
};

struct change {
  std::string kind;  ///< "created", "updated" or "deleted"
  int id = 0;
};

/// One user's notes, in memory. For one thread. A missing note is a 404, and a full notebook a 409.
class notebook {
 public:
  using feed = xf::channel<change>;

  const std::map<int, note>& all() const { return notes_; }
  const note& at(int id) const;

  const note& add(draft content);
  const note& replace(int id, draft content);
  const note& attach(int id, const std::vector<attachment>& files);
  note remove(int id);

  /// Gets each change for as long as the caller keeps it. It is closed if it falls too far behind.
  std::shared_ptr<feed> follow();

 private:
  note& to_change(int id);
  void announce(const change& news);

  std::map<int, note> notes_;
  int last_id_ = 0;
  std::list<std::weak_ptr<feed>> followers_;
};

inline constexpr std::size_t most_attachments = 10;

}  // namespace notes
