xfuture_library(conf
  src/acme.cpp
  src/balancing.cpp
  src/error_pages.cpp
  src/expiry.cpp
  src/file.cpp
  src/files.cpp
  src/guards.cpp
  src/listener_roles.cpp
  src/listeners.cpp
  src/load.cpp
  src/log_check.cpp
  src/middleware.cpp
  src/parse.cpp
  src/program_part.cpp
  src/proxy.cpp
  src/redis.cpp
  src/reload.cpp
  src/respond.cpp
  src/route_reach.cpp
  src/route_warnings.cpp
  src/routes.cpp
  src/secret.cpp
  src/server.cpp
  src/setting.cpp
  src/tcp.cpp
  src/telemetry.cpp
  src/templates.cpp
  src/tls.cpp
  src/websocket.cpp
  src/wording.cpp)
target_link_libraries(xfuture_conf PUBLIC xfuture::api PRIVATE xfuture::websocket)
if(TARGET xfuture::redis)
  target_link_libraries(xfuture_conf PRIVATE xfuture::redis)
  target_compile_definitions(xfuture_conf PRIVATE XFUTURE_HAS_REDIS)
endif()

if(XFUTURE_INSTALL)
  install(FILES schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/xfuture)
  install(DIRECTORY samples systemd DESTINATION ${CMAKE_INSTALL_DATADIR}/xfuture)
endif()
