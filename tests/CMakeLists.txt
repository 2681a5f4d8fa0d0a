xfuture_require(Catch2 catch2)
xfuture_require(CLI11 libcli11-dev)
xfuture_require(Python3 python3 3.9)
# The second opinion on HTTP/2 and HPACK.
xfuture_module(NGHTTP2 libnghttp2-dev REQUIRED libnghttp2)

# Defines xfuture_test(<name> SOURCES <files>... LINK <targets>... [THREADED] [EACH_DRIVER] [TIMEOUT <seconds>]),
# and xfuture_command_test() for scripts.
include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

function(xfuture_imports_module does path)
  execute_process(COMMAND ${path} -c "import ${module}" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${does} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Debian installs a module for its own interpreter, which need not be the first on the PATH.
function(xfuture_use_python_with module)
  find_program(XFUTURE_PYTHON_WITH_${module} NAMES ${Python3_EXECUTABLE} /usr/bin/python3 VALIDATOR xfuture_imports_module)
  if(XFUTURE_PYTHON_WITH_${module})
    set(Python3_EXECUTABLE ${XFUTURE_PYTHON_WITH_${module}} PARENT_SCOPE)
  endif()
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(net)
add_subdirectory(postgres)
add_subdirectory(tls)
add_subdirectory(http)
add_subdirectory(client)
add_subdirectory(api)
add_subdirectory(websocket)
add_subdirectory(transport)
add_subdirectory(conf)
add_subdirectory(examples)
add_subdirectory(interop)
add_subdirectory(fuzz)
add_subdirectory(simulation)
add_subdirectory(layers)
add_subdirectory(docs)
add_subdirectory(package)
