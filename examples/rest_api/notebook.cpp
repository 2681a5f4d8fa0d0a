#include "notebook.hpp"

#include <xfuture/http/error.hpp>

namespace notes {
namespace {

constexpr std::size_t most_notes = 1000;
constexpr std::size_t most_unread_changes = 100;

}  // namespace

const note& notebook::at(int id) const {
  if (!notes_.contains(id)) throw xf::http::error(404, "there is no note " + std::to_string(id));
  return notes_.at(id);
}

note& notebook::to_change(int id) { return notes_.at(at(id).id); }

const note& notebook::add(draft content) {
  if (notes_.size() == most_notes) throw xf::http::error(409, "the notebook is full");
  const int id = ++last_id_;
  notes_[id] = {id, std::move(content)};
  announce({"created", id});
  return at(id);
}

const note& notebook::replace(int id, draft content) {
  to_change(id).content = std::move(content);
  announce({"updated", id});
  return at(id);
}

const note& notebook::attach(int id, const std::vector<attachment>& files) {
  std::vector<attachment>& kept = to_change(id).attachments;
  if (kept.size() + files.size() > most_attachments) throw xf::http::error(409, "the note has too many attachments");
  kept.insert(kept.end(), files.begin(), files.end());
  announce({"updated", id});
  return at(id);
}

note notebook::remove(int id) {
  note removed = std::move(to_change(id));
  notes_.erase(id);
  announce({"deleted", id});
  return removed;
}

std::shared_ptr<notebook::feed> notebook::follow() {
  followers_.remove_if([](const std::weak_ptr<feed>& follower) { return follower.expired(); });
  auto changes = std::make_shared<feed>(most_unread_changes);
  followers_.push_back(changes);
  return changes;
}

void notebook::announce(const change& news) {
  for (const std::weak_ptr<feed>& follower : followers_) {
    const std::shared_ptr<feed> changes = follower.lock();
    if (changes && !changes->try_send(news)) changes->close();
  }
}

}  // namespace notes
