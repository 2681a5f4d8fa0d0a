#include <mutex>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/graph.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/operations.hpp>

namespace xf::http {
namespace {

constexpr clock::duration longest_wait_for_a_loop = std::chrono::seconds(5);

}  // namespace

struct task_dump::state {
  std::mutex mutex;
  std::vector<loop_handle> loops;

  std::vector<loop_handle> loops_to_show() {
    const std::lock_guard guard(mutex);
    return loops.empty() ? std::vector{this_loop()} : loops;
  }
};

task_dump::task_dump() : state_(std::make_shared<state>()) {}

void task_dump::watch(std::vector<loop_handle> loops) const {
  const std::lock_guard guard(state_->mutex);
  state_->loops = std::move(loops);
}

handler task_dump::page() const {
  return [shared = state_](request incoming) -> xfuture<response> {
    const std::string format = incoming.query("format").value_or("text");
    if (format != "text" && format != "json") co_return error(400, "the format is neither text nor json");
    const dump_options options{.format = format == "json" ? dump_format::json : dump_format::text};

    std::string dumps;
    const std::vector<loop_handle> loops = shared->loops_to_show();
    for (std::size_t index = 0; index < loops.size(); ++index) {
      dumps += format == "json" ? (index == 0 ? "[" : ",") : "# loop " + std::to_string(index) + '\n';
      // A loop that is stuck is a reason to ask, and must not hide the others.
      const result<std::string> dump =
          co_await xf::settle(xf::timeout(dump_tasks(loops[index], options), longest_wait_for_a_loop));
      if (dump || !dump.error().is(error_kind::timeout)) {
        dumps += dump.value();
      } else {
        dumps += format == "json" ? "null" : "it does not answer: something blocks its thread\n";
      }
    }
    response answer = format == "json" ? response(200, dumps + ']').with_header("Content-Type", "application/json")
                                       : text(std::move(dumps));
    co_return std::move(answer).with_header("Cache-Control", "no-store");
  };
}

}  // namespace xf::http
