# Linking no more than xfuture::future also shows that futures stand without the loop.
xfuture_test(future_test
  SOURCES bridge_test.cpp future_test.cpp plumbing_test.cpp waiting_test.cpp
  LINK xfuture::future xfuture_test_allocations THREADED)
# These use one thread, and would take ThreadSanitizer half a minute.
xfuture_command_test(future_test.long COMMAND $<TARGET_FILE:future_test> [long])

xfuture_test(loop_test
  SOURCES coroutine_test.cpp group_test.cpp loop_test.cpp time_and_signal_test.cpp
  LINK xfuture::core xfuture_test_allocations THREADED EACH_DRIVER)

xfuture_test(job_test
  SOURCES fiber_test.cpp job_test.cpp scheduler_test.cpp stall_test.cpp
  LINK xfuture::core xfuture_test_allocations THREADED EACH_DRIVER)
# These need a process with one thread, and ThreadSanitizer has one of its own.
xfuture_command_test(job_test.alone COMMAND $<TARGET_FILE:job_test> [alone] EACH_DRIVER)

xfuture_test(asio_test SOURCES asio_test.cpp LINK xfuture::net THREADED)
xfuture_use_asio_coroutines(asio_test)

xfuture_test(sync_test
  SOURCES pool_and_file_test.cpp sync_order_test.cpp sync_test.cpp wait_queue_test.cpp
  LINK xfuture::core xfuture_test_allocations THREADED EACH_DRIVER)
# sync_order_test.cpp makes this call slow.
target_link_options(sync_test PRIVATE LINKER:--wrap=pwrite)

# It forks, which ThreadSanitizer does not follow.
xfuture_test(log_test SOURCES log_test.cpp LINK xfuture::core)

xfuture_test(context_test
  SOURCES task_local_test.cpp telemetry_test.cpp
  LINK xfuture::core nlohmann_json::nlohmann_json xfuture_test_allocations THREADED)

xfuture_test(combining_test
  SOURCES combinator_test.cpp continuation_test.cpp model_test.cpp
  LINK xfuture::core xfuture_test_allocations THREADED)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize") # which would take most of a minute
  xfuture_command_test(combining_test.long COMMAND $<TARGET_FILE:combining_test> [long])
endif()

xfuture_test(graph_test
  SOURCES dump_test.cpp graph_test.cpp
  LINK xfuture::graph nlohmann_json::nlohmann_json xfuture_test_allocations THREADED)

# A loop knows that a wait is hopeless only if the process has no other thread, and ThreadSanitizer has one.
xfuture_command_test(graph_test.alone COMMAND $<TARGET_FILE:graph_test> [alone])

xfuture_command_test(one_bridge COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_one_bridge.py)

# It is offered every layer of the core, and must take none.
add_executable(only_futures only_futures.cpp)
xfuture_configure(only_futures)
target_link_libraries(only_futures PRIVATE xfuture::core)
xfuture_command_test(only_futures COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:only_futures> -DNM=${CMAKE_NM}
                                          -P ${CMAKE_CURRENT_SOURCE_DIR}/only_futures.cmake)

file(CONFIGURE OUTPUT dropped.cpp CONTENT "#include <xfuture/core/future.hpp>\nxf::xfuture<int> f();\nvoid g() { f(); }\n")
xfuture_command_test(a_dropped_future_warns
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -I${PROJECT_SOURCE_DIR}/core/include -c dropped.cpp)
set_tests_properties(a_dropped_future_warns PROPERTIES PASS_REGULAR_EXPRESSION "dropped.cpp:3:[^\n]*warning:[^\n]*nodiscard")

if(TARGET combinators)
  xfuture_command_test(example.combinators COMMAND $<TARGET_FILE:combinators>)
  xfuture_command_test(example.graph COMMAND $<TARGET_FILE:graph>)
endif()

if(XFUTURE_BUILD_PROGRAMS)
  set(run_examples ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_examples.py $<TARGET_FILE_DIR:jobs>)
  xfuture_command_test(example.jobs_and_asio COMMAND ${run_examples} ExampleTest)
endif()
