xfuture_require(Catch2 catch2)
xfuture_require(CLI11 libcli11-dev)
xfuture_require(Python3 python3 3.9)

# Defines xfuture_test(<name> SOURCES <files>... LINK <targets>... [THREADED] [EACH_DRIVER] [TIMEOUT <seconds>]),
# and xfuture_command_test() for scripts.
include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(net)
add_subdirectory(tls)
add_subdirectory(http)
add_subdirectory(client)
add_subdirectory(websocket)
add_subdirectory(conf)
add_subdirectory(interop)
add_subdirectory(layers)
add_subdirectory(package)
