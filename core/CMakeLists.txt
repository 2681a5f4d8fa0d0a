xfuture_library(future
  src/future/bytes.cpp
  src/future/error.cpp
  src/future/log.cpp
  src/future/pool.cpp)
target_link_libraries(xfuture_future PUBLIC Threads::Threads)
