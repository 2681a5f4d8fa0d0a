#pragma once

#include <utility>

#include <xfuture/core/detail/job_task.hpp>
#include <xfuture/core/task.hpp>

namespace xf::detail {

/// What the loop keeps of a spawned function, apart from its type.
class spawn_entry : private work {
 public:
  /// Queues the function, or refuses it if the loop is stopping. Either may delete it.
  void submit(loop_core& target) noexcept;

  /// Instead of `submit`: deletes the function unrun, and closes its future.
  void discard() noexcept { refuse(); }

  task handle() const noexcept { return task(record_); }
  /// Null if `item` is something else.
  static const spawn_entry* among(const work& item) noexcept;

 protected:
  explicit spawn_entry(std::string_view name);
  ~spawn_entry() = default;

  /// On the loop. `may_run` is false if the loop has begun to stop.
  virtual void start(bool may_run) noexcept = 0;
  virtual void refuse() noexcept = 0;

  task_record& identity() const noexcept { return *record_; }
  void set_state(task_state state) noexcept;

 private:
  static void take_turn(work& self) noexcept;

  counted<task_record> record_;
};

/// With `void` as `Value`, what the function gives is destroyed before the future ends.
template <class F, class Value = eventual_value<F>>
class spawned final : public chained_task<Value>, public spawn_entry {
 public:
  spawned(F function, const spawn_options& options) : spawn_entry(options.name), function_(std::move(function)) {
    this->keep_locals();
  }

 private:
  void start(bool may_run) noexcept override {
    if (!may_run || this->out().cancel_requested()) return end_unrun(future_state::cancelled);
    set_state(task_state::running);
    this->set_record(identity());
    this->enter();
    try {
      source_ = call_as_future(function_);
    } catch (...) {
      this->leave();
      return end_unrun(future_state::failed, current_error());
    }
    this->leave();
    this->await(source_);
  }

  void refuse() noexcept override { end_unrun(future_state::closed); }

  void step() noexcept override {
    set_state(source_.state() == future_state::resolved ? task_state::succeeded : task_state::failed);
    const local_scope for_the_log = this->scope_for_ending(source_.state());
    forward_ending(source_, this->out());
  }

  void on_broken_wait() noexcept override { end_unrun(future_state::failed, broken_wait_error()); }

  void end_unrun(future_state ending, const error& failure = error::closed()) noexcept {
    set_state(task_state::failed);
    bridge_access::base_of(this->out()).report(ending, ending == future_state::failed ? &failure : nullptr);
  }

  F function_;
  xfuture<eventual_value<F>> source_;
};

template <class F, class Value>
  requires(!returns_future<F>)
class spawned<F, Value> final : public job_task<F, Value>, public spawn_entry {
 public:
  spawned(F function, const spawn_options& options)
      : job_task<F, Value>(std::move(function), options.stack_size), spawn_entry(options.name) {
    this->keep_locals();
  }

 private:
  void start(bool may_run) noexcept override {
    if (!may_run || this->out().cancel_requested()) return this->end(future_state::cancelled);
    set_state(task_state::running);
    this->set_record(identity());
    this->start_job();
  }

  void refuse() noexcept override { this->end(future_state::closed); }

  void on_ending(future_state ending) noexcept override {
    set_state(ending == future_state::resolved ? task_state::succeeded : task_state::failed);
  }
};

}  // namespace xf::detail
