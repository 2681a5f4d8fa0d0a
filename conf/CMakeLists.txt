xfuture_library(conf
  src/file.cpp
  src/files.cpp
  src/load.cpp
  src/parse.cpp
  src/proxy.cpp
  src/respond.cpp
  src/routes.cpp
  src/server.cpp
  src/setting.cpp
  src/websocket.cpp
  src/wording.cpp)
target_link_libraries(xfuture_conf PUBLIC xfuture::http PRIVATE xfuture::websocket)
if(TARGET xfuture::redis)
  target_link_libraries(xfuture_conf PRIVATE xfuture::redis)
  target_compile_definitions(xfuture_conf PRIVATE XFUTURE_HAS_REDIS)
endif()
