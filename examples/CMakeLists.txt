# Beside the tests they are not optimised either, which would take longer than all their runs. The libraries still are.
if(XFUTURE_BUILD_TESTS)
  add_compile_options(-O0)
endif()

xfuture_program(demo demo/demo.cpp)
target_link_libraries(demo PRIVATE xfuture::conf)

xfuture_program(echo echo.cpp)
target_link_libraries(echo PRIVATE xfuture::tls)

xfuture_program(tcp_proxy tcp_proxy.cpp)
target_link_libraries(tcp_proxy PRIVATE xfuture::tls)

xfuture_program(forward_proxy forward_proxy.cpp)
target_link_libraries(forward_proxy PRIVATE xfuture::http)

xfuture_program(udp_echo udp_echo.cpp)
target_link_libraries(udp_echo PRIVATE xfuture::net)

xfuture_program(hello hello.cpp)
target_link_libraries(hello PRIVATE xfuture::http)

xfuture_program(own_transport own_transport/main.cpp)
target_link_libraries(own_transport PRIVATE xfuture::http)

xfuture_program(combinators combinators.cpp)
target_link_libraries(combinators PRIVATE xfuture::core)

xfuture_program(graph graph.cpp)
target_link_libraries(graph PRIVATE xfuture::graph)

xfuture_program(jobs jobs.cpp)
target_link_libraries(jobs PRIVATE xfuture::core)

xfuture_program(inside_asio inside_asio.cpp)
target_link_libraries(inside_asio PRIVATE xfuture::core)
xfuture_use_asio_coroutines(inside_asio)

if(TARGET xfuture_postgres)
  xfuture_program(orders orders/orders.cpp)
  target_link_libraries(orders PRIVATE xfuture::conf xfuture::postgres xfuture::websocket)
  xfuture_program(prices orders/prices.cpp)
  target_link_libraries(prices PRIVATE xfuture::conf)
endif()

xfuture_program(chat chat.cpp)
target_link_libraries(chat PRIVATE xfuture::websocket)

xfuture_program(crawler crawler.cpp)
target_link_libraries(crawler PRIVATE xfuture::http)

# A library, so that tests can call the routes.
add_library(rest_api_routes STATIC rest_api/api.cpp rest_api/library.cpp)
xfuture_configure(rest_api_routes)
xfuture_compile_by_folder(rest_api_routes)
target_link_libraries(rest_api_routes PUBLIC xfuture::conf xfuture::websocket)
xfuture_program(rest_api rest_api/main.cpp)
target_link_libraries(rest_api PRIVATE rest_api_routes)
