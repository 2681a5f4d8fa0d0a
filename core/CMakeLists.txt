xfuture_library(future
  src/future/bridge.cpp
  src/future/bytes.cpp
  src/future/cancel_node.cpp
  src/future/combination.cpp
  src/future/continuation.cpp
  src/future/error.cpp
  src/future/local_table.cpp
  src/future/log.cpp
  src/future/log_line.cpp
  src/future/pool.cpp
  src/future/state.cpp
  src/future/stop_token.cpp
  src/future/thread_context.cpp
  src/future/token.cpp
  src/future/trace_context.cpp
  src/future/wait.cpp
  src/future/wait_link.cpp)
target_link_libraries(xfuture_future PUBLIC Threads::Threads)
# So that only programs that use continuations link them.
set_source_files_properties(src/future/continuation.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

xfuture_library(core
  src/job/fiber.cpp
  src/job/fiber_core.cpp
  src/job/job.cpp
  src/job/stack.cpp
  src/log/log_destination.cpp
  src/log/log_writer.cpp
  src/log/process_logs.cpp
  src/loop/asio_poller.cpp
  src/loop/driving.cpp
  src/loop/hosted_poller.cpp
  src/loop/loop.cpp
  src/loop/loop_core.cpp
  src/loop/loop_operation.cpp
  src/loop/operation_queue.cpp
  src/loop/reactor.cpp
  src/loop/readiness.cpp
  src/loop/runtime.cpp
  src/loop/signal.cpp
  src/loop/signal_pipe.cpp
  src/loop/stall.cpp
  src/loop/stopping.cpp
  src/loop/timers.cpp
  src/platform/linux.cpp
  src/platform/memory.cpp
  src/platform/program.cpp
  src/sync/blocking.cpp
  src/sync/channel.cpp
  src/sync/event.cpp
  src/sync/file.cpp
  src/sync/monitor.cpp
  src/sync/native_file.cpp
  src/sync/pool_threads.cpp
  src/sync/pool_work.cpp
  src/sync/semaphore.cpp
  src/sync/thread_pool.cpp
  src/task/coroutine.cpp
  src/task/group_core.cpp
  src/task/task.cpp
  src/task/task_base.cpp
  src/task/task_group.cpp
  src/task/time.cpp
  src/telemetry/exposition.cpp
  src/telemetry/metric_family.cpp
  src/telemetry/metrics.cpp
  src/telemetry/span.cpp
  src/testing/test_loop.cpp)
if(XFUTURE_URING_FOUND)
  target_sources(xfuture_core PRIVATE src/platform/uring_poller.cpp)
else()
  target_sources(xfuture_core PRIVATE src/platform/no_uring.cpp)
endif()
target_precompile_headers(xfuture_core PRIVATE <algorithm> <atomic> <chrono> <coroutine> <functional> <memory> <mutex> <optional> <span> <string>
                                               <vector>)
target_link_libraries(xfuture_core PUBLIC xfuture::future PRIVATE Boost::context)
xfuture_use_drivers(xfuture_core)

xfuture_library(graph
  src/graph/claim.cpp
  src/graph/dump.cpp
  src/graph/graph_access.cpp
  src/graph/outline.cpp
  src/graph/ownership_graph.cpp
  src/graph/snapshot.cpp
  src/graph/standstill.cpp
  src/graph/survey.cpp)
target_link_libraries(xfuture_graph PUBLIC xfuture::core PRIVATE nlohmann_json::nlohmann_json)
