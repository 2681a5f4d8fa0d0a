xfuture_library(redis
  src/client.cpp
  src/client_core.cpp
  src/command.cpp
  src/decoder.cpp
  src/dial.cpp
  src/errors.cpp
  src/hub_link.cpp
  src/pipeline.cpp
  src/rate_store.cpp
  src/redis_hub.cpp
  src/scanner.cpp
  src/session.cpp
  src/settings.cpp
  src/subscriber.cpp)
target_link_libraries(xfuture_redis PUBLIC xfuture::websocket)
