#include <algorithm>

#include "core/internal/loop_core.hpp"
#include "core/src/loop/stall_backoff.hpp"

namespace xf::detail {
namespace {

using layer_state = loop_resource::layer_state;

constexpr clock::duration time_for_layers = std::chrono::seconds(1);

loop_resource* newest_layer(list<loop_resource>& resources) noexcept {
  if (resources.empty()) return nullptr;
  const list_node<loop_resource>* const ends = resources.front()->previous;
  for (list_node<loop_resource>* each = ends->previous; each != ends; each = each->previous) {
    auto* const resource = static_cast<loop_resource*>(each);
    if (resource->as_layer() != layer_state::no_layer) return resource;
  }
  return nullptr;
}

}  // namespace

void loop_core::stop() {
  if (poller_ == nullptr) return;
  check_may_drive("stop a loop");
  host_sleeps_ = false;
  stopping_.store(true, std::memory_order_release);
  do {
    cancel_and_join_tasks();
    let_layers_send();
    end_host_operations();
    turn(now_);
    if (tasks_.empty()) close_resources();
  } while (!close_inbox());
  this_thread.loop = nullptr;
  this_thread.waits_by = nullptr;
  this_thread.virtual_time = nullptr;
  this_thread.budget = this_thread.full_budget = task_budget;
  poller_.reset();
}

void loop_core::cancel_and_join_tasks() {
  while (!tasks_.empty()) {
    supervision topmost = supervision::direct;
    for (const task_base& task : tasks_) topmost = std::min(topmost, task.own_state().supervision_on(*this));
    if (topmost == supervision::direct) let_layers_send();
    cancel_tasks(topmost);
    for (stall_backoff patience; tasks_holding_up_stop_ != 0;) {
      end_host_operations();
      if (patience.note(turn(clock::never, patience.time()))) break_a_stalled_wait();
    }
  }
}

void loop_core::cancel_tasks(supervision up_to) noexcept {
  running_ = true;
  list<task_base> unvisited;
  unvisited.splice(tasks_);
  while (task_base* task = unvisited.pop_front()) {
    tasks_.push_back(*task);
    if (task->own_state().supervision_on(*this) > up_to) continue;
    if (!std::exchange(task->holds_up_stop_, true)) ++tasks_holding_up_stop_;
    task->own_state().request_cancel();
  }
  running_ = false;
}

void loop_core::end_host_operations() noexcept {
  if (!host_) return;
  running_ = true;
  host_->end_operations();
  running_ = false;
}

// Takes one turn, unless the time that all layers have together is over.
bool loop_core::wait_for_layers() {
  if (layers_deadline_ == clock::never) layers_deadline_ = clock::after(time_for_layers);
  if (clock::now() >= layers_deadline_) return false;
  end_host_operations();
  turn(layers_deadline_);
  return true;
}

// Queued work may be that of something above a layer, such as TLS, which is about to hand it more.
void loop_core::let_layers_send() {
  for (;;) {
    layer_state busiest = layer_state::no_layer;
    for (const loop_resource& each : resources_) busiest = std::max(busiest, each.as_layer());
    const bool goes_on = busiest == layer_state::sending || (busiest == layer_state::idle && has_queued_work());
    if (!goes_on || !wait_for_layers()) return;
  }
}

// What stands on a layer is newer than it, and what it stands on is older.
void loop_core::close_layers(list<loop_resource>& closing) {
  while (loop_resource* const layer = newest_layer(resources_)) {
    list<loop_resource> above;
    for (const auto* ends = resources_.front()->previous; layer->next != ends;) {
      auto& newer = static_cast<loop_resource&>(*layer->next);
      newer.unlink();
      above.push_back(newer);
    }
    list<loop_resource> alone;
    layer->unlink();
    alone.push_back(*layer);
    tell_of_stop(above, closing);

    list<loop_resource> awaited;
    tell_of_stop(alone, awaited);
    while (!awaited.empty() && wait_for_layers()) continue;
    closing.splice(awaited);
  }
}

void loop_core::tell_of_stop(list<loop_resource>& resources, list<loop_resource>& closing) noexcept {
  running_ = true;
  while (loop_resource* resource = resources.pop_front()) {
    closing.push_back(*resource);
    resource->on_loop_stop();
  }
  running_ = false;
}

void loop_core::close_resources() {
  operations_.start_all();
  list<loop_resource> closing;
  close_layers(closing);
  while (!resources_.empty() || !closing.empty()) {
    tell_of_stop(resources_, closing);
    end_host_operations();
    if (!closing.empty()) turn(clock::never);
  }
}

bool loop_core::close_inbox() noexcept {
  const std::lock_guard guard(inbox_mutex_);
  inbox_closed_ = inbox_.empty() && ready_.empty() && deferred_.empty() && tasks_.empty() && resources_.empty() &&
                  drain_waiters_.empty();
  return inbox_closed_;
}

}  // namespace xf::detail
