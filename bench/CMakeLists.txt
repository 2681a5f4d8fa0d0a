xfuture_require(CLI11 libcli11-dev)
xfuture_require(PkgConfig pkgconf)
if(NOT XFUTURE_URING_FOUND)
  xfuture_missing("liburing 2.3+ for the load generator" liburing-dev)
endif()
pkg_check_modules(XFUTURE_H2O QUIET IMPORTED_TARGET libh2o-evloop)
if(NOT XFUTURE_H2O_FOUND)
  xfuture_missing("libh2o for the benchmark" libh2o-evloop-dev)
endif()

add_library(load_connection STATIC load/connection.cpp)
xfuture_configure(load_connection)
target_include_directories(load_connection PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(load_connection PUBLIC CLI11::CLI11 OpenSSL::SSL)

xfuture_program(load load/generator.cpp load/main.cpp)
target_link_libraries(load PRIVATE load_connection PkgConfig::XFUTURE_URING)

xfuture_program(h2o_peer h2o_peer.cpp)
target_compile_definitions(h2o_peer PRIVATE H2O_USE_LIBUV=0)
target_link_libraries(h2o_peer PRIVATE CLI11::CLI11 OpenSSL::SSL PkgConfig::XFUTURE_H2O)

add_custom_target(bench_server)
add_dependencies(bench_server testbed load h2o_peer)

xfuture_require(CURL libcurl4-openssl-dev)
xfuture_program(client_load client_load/main.cpp client_load/with_libcurl.cpp client_load/with_xfuture.cpp)
target_link_libraries(client_load PRIVATE xfuture::http CURL::libcurl)
add_custom_target(bench_client)
add_dependencies(bench_client testbed client_load)

add_custom_target(bench_http2)
add_dependencies(bench_http2 testbed h2o_peer)

add_custom_target(bench_proxy)
add_dependencies(bench_proxy testbed xfserve load)

xfuture_require(boost_fiber libboost-fiber-dev CONFIG)
xfuture_program(bench_futures futures/main.cpp futures/ours.cpp futures/peers.cpp)
target_include_directories(bench_futures PRIVATE ${PROJECT_SOURCE_DIR})
xfuture_use_asio_coroutines(bench_futures)
target_link_libraries(bench_futures PRIVATE xfuture::core Boost::fiber CLI11::CLI11)

add_custom_target(bench_files)
add_dependencies(bench_files testbed load)

xfuture_program(crowd crowd.cpp)
target_link_libraries(crowd PRIVATE load_connection)

xfuture_program(beast_peer beast_peer.cpp)
target_link_libraries(beast_peer PRIVATE Boost::headers Threads::Threads)

add_custom_target(bench_websocket)
add_dependencies(bench_websocket testbed load crowd beast_peer)

xfuture_program(probe probe/costs.cpp probe/latency.cpp probe/main.cpp)
target_link_libraries(probe PRIVATE load_connection)
add_custom_target(bench_traits)
add_dependencies(bench_traits testbed xfserve load probe h2o_peer)

xfuture_program(typed_server typed_server.cpp)
target_link_libraries(typed_server PRIVATE xfuture::api)
add_custom_target(bench_typed)
add_dependencies(bench_typed typed_server load)

if(NOT TARGET xfuture_postgres)
  xfuture_missing("libpq 15+ for the benchmark" libpq-dev)
endif()
xfuture_program(database_server database_server.cpp)
target_link_libraries(database_server PRIVATE xfuture::api xfuture::postgres)
add_custom_target(bench_database)
add_dependencies(bench_database database_server load)

add_custom_target(bench_fairness)
add_dependencies(bench_fairness testbed xfserve)

add_custom_target(bench_deployment)
add_dependencies(bench_deployment xfserve)

add_custom_target(bench_headline)
add_dependencies(bench_headline bench_deployment bench_server bench_proxy bench_websocket probe)

if(TARGET xfuture::redis)
  pkg_check_modules(XFUTURE_HIREDIS QUIET IMPORTED_TARGET hiredis)
  if(NOT XFUTURE_HIREDIS_FOUND)
    xfuture_missing("hiredis for the benchmark" libhiredis-dev)
  endif()
  xfuture_program(redis_load redis_load/main.cpp redis_load/with_hiredis.cpp)
  target_include_directories(redis_load PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(redis_load PRIVATE xfuture::redis PkgConfig::XFUTURE_HIREDIS)
  add_custom_target(bench_redis)
  add_dependencies(bench_redis redis_load)
endif()
