xfuture_library(net
  src/acceptor.cpp
  src/address.cpp
  src/dial.cpp
  src/driver/reactor_stream.cpp
  src/driver/socket_stream.cpp
  src/listener.cpp
  src/loop_object.cpp
  src/pipe.cpp
  src/send_queue.cpp
  src/serve.cpp
  src/stream.cpp
  src/stream_core.cpp
  src/stream_receive.cpp
  src/stream_send.cpp
  src/stream_waiters.cpp)
if(XFUTURE_URING_FOUND)
  target_sources(xfuture_net PRIVATE src/driver/uring_stream.cpp)
endif()
target_link_libraries(xfuture_net PUBLIC xfuture::core)
xfuture_use_drivers(xfuture_net)
