xfuture_library(websocket
  src/frame/deflate.cpp
  src/frame/reader.cpp
  src/frame/utf8.cpp
  src/frame/writer.cpp
  src/handshake/accept.cpp
  src/handshake/connect.cpp
  src/handshake/negotiation.cpp
  src/handshake/session.cpp
  src/hub/subscriber_list.cpp
  src/hub/hub.cpp
  src/hub/reader_queue.cpp
  src/hub/topic_events.cpp
  src/socket/handler_watch.cpp
  src/socket/socket.cpp
  src/socket/socket_closing.cpp
  src/socket/socket_core.cpp
  src/socket/socket_memory.cpp
  src/socket/socket_sending.cpp)
target_precompile_headers(xfuture_websocket PRIVATE <algorithm> <mutex> <xfuture/http.hpp>)
target_link_libraries(xfuture_websocket PUBLIC xfuture::http PRIVATE PkgConfig::XFUTURE_ZLIB)
