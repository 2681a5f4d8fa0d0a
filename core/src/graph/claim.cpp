#include "core/src/graph/claim.hpp"

#include <algorithm>

namespace xf {
namespace detail {
namespace {

[[noreturn]] void refuse_collection(std::string_view why) {
  throw exception(error_kind::state, "collect garbage", why);
}

void admit_value(const any_policy& policy, const allowed_policies& allowed) {
  if (!graph_access::certifies(policy)) refuse_collection("a value has a trace but no drop, so it is not certified");
  if (std::ranges::find(allowed, &policy) == allowed.end())
    refuse_collection("the policy of a value is not an allowed one");
}

// Each node is admitted by itself: none vouches for what it owns, or for its token's parent or children.
void admit(const std::deque<vertex>& vertices, bool graph_node::* chosen, const allowed_policies& allowed) {
  std::unordered_set<const cancel_hook*> links_to_chosen;
  for (const vertex& each : vertices) {
    if (each.attached.completing) refuse_collection("a future is in the middle of ending");
    if (each.shown.*chosen && each.future != nullptr)
      links_to_chosen.insert(graph_access::hook_in_parent(*each.future));
  }
  for (const vertex& each : vertices) {
    if (!(each.shown.*chosen)) continue;
    if (each.policy != nullptr) admit_value(*each.policy, allowed);
    if (each.attached.has_waiter) refuse_collection("a thread waits for one of the futures");
    for (cancel_hook* hook : each.attached.hooks) {
      if (graph_access::combination_of(*hook) != nullptr || links_to_chosen.contains(hook)) continue;
      refuse_collection("the token of one of the futures has a callback, or a child that is not garbage");
    }
  }
}

bool claim_still_holds(const std::deque<vertex>& vertices, std::size_t claimed) {
  const auto is_claimed = [&](std::size_t position) { return vertices[position].shown.claimed; };
  std::size_t found = 0;
  for (const vertex& each : vertices) {
    if (each.shown.claimed ? !each.shown.garbage : std::ranges::any_of(each.shown.edges, is_claimed)) return false;
    if (each.shown.claimed) ++found;
  }
  return found == claimed;
}

// Every node is held throughout, so no hook or destructor can meet one that has been freed.
void release_cut(const std::vector<claim_record::cut_node>& cut) noexcept {
  for (const auto& node : cut) {
    if (node.future == nullptr) continue;
    graph_access::release_watches(*node.future);
    if (node.future->cancel_requested()) node.future->request_cancel_now();  // only now may it reach child tokens
  }
  for (const auto& node : cut) {
    if (node.policy != nullptr) graph_access::drop(*node.policy, node.value);
    if (node.future != nullptr) graph_access::drop_value(*node.future);
  }
  for (const auto& node : cut) {
    if (node.future != nullptr) node.future->release(state_base::one_keeper);
  }
}

}  // namespace

claim_record::claim_record(std::shared_ptr<graph_registry> graph, allowed_policies policies)
    : registry(std::move(graph)), allowed(std::move(policies)) {
  const std::lock_guard guard(registry->mutex);
  if (!registry->claimed.empty()) refuse_collection("an earlier claim is still open");
  const std::deque<vertex> vertices = survey(*registry);
  admit(vertices, &graph_node::garbage, allowed);
  std::unordered_set<const void*> marks;
  for (const vertex& each : vertices) {
    if (!each.shown.garbage) continue;
    marks.insert(each.shown.address);
    pins.emplace_back(each.future);
  }
  size = marks.size();
  registry->claimed.swap(marks);
}

claim_record::~claim_record() {
  if (size == 0) return;
  release_cut(cut);
  cut.clear();
  const std::lock_guard guard(registry->mutex);
  if (!cleared) registry->claimed.clear();
  registry->forget_expired();
}

void claim_record::clear() {
  if (size != 0) {
    const std::lock_guard guard(registry->mutex);
    const std::deque<vertex> vertices = survey(*registry);
    if (!claim_still_holds(vertices, size)) refuse_collection("what was claimed has changed, or is in use again");
    admit(vertices, &graph_node::claimed, allowed);
    cut.reserve(size);
    for (const vertex& each : vertices) {
      if (!each.shown.claimed) continue;
      cut.push_back({each.future, each.owner.lock(), each.policy, each.value});
      if (each.future == nullptr) continue;
      each.future->retain(state_base::one_keeper);
      graph_access::clear(*each.future);
    }
    registry->claimed.clear();
  }
  cleared = true;
}

}  // namespace detail

garbage_claim::garbage_claim(std::unique_ptr<detail::claim_record> record) noexcept : record_(std::move(record)) {}
garbage_claim::garbage_claim(garbage_claim&& other) noexcept = default;
garbage_claim::~garbage_claim() = default;

std::size_t garbage_claim::size() const noexcept { return record_ ? record_->size : 0; }

void garbage_claim::undo() {
  if (record_ && record_->cleared) detail::refuse_collection("a claim that has been cleared cannot be undone");
  record_.reset();
}

void garbage_claim::clear() {
  if (!record_ || record_->cleared) detail::refuse_collection("the claim has already been cleared or undone");
  record_->clear();
}

void garbage_claim::finish() {
  if (record_ && !record_->cleared) detail::refuse_collection("the claim has not been cleared");
  record_.reset();
}

}  // namespace xf
