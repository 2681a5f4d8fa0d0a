# The server's tests embed these routes too.
add_library(testbed_routes STATIC routes.cpp websocket_routes.cpp)
xfuture_configure(testbed_routes)
xfuture_compile_by_folder(testbed_routes)
target_link_libraries(testbed_routes PUBLIC xfuture::websocket)

xfuture_program(testbed main.cpp)
target_link_libraries(testbed PRIVATE testbed_routes CLI11::CLI11)
