xfuture_library(conf
  src/file.cpp
  src/load.cpp
  src/parse.cpp
  src/respond.cpp
  src/routes.cpp
  src/server.cpp
  src/setting.cpp
  src/wording.cpp)
target_link_libraries(xfuture_conf PUBLIC xfuture::http)
