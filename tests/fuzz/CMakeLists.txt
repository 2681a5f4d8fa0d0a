# In every tree, so that each has compile commands for these sources.
add_library(xfuture_fuzz_targets OBJECT EXCLUDE_FROM_ALL
            hpack.cpp http1.cpp http2.cpp machine_user.cpp machines.cpp main.cpp redis.cpp typed_json.cpp values.cpp
            ../../redis/src/decoder.cpp ../../redis/src/errors.cpp ../../redis/src/scanner.cpp
            ../http/driven_machine.cpp ../http/nghttp2_peer.cpp)
xfuture_configure(xfuture_fuzz_targets)
xfuture_compile_by_folder(xfuture_fuzz_targets)
target_include_directories(xfuture_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/redis/include)
target_link_libraries(xfuture_fuzz_targets PUBLIC xfuture::api xfuture::websocket PkgConfig::XFUTURE_NGHTTP2)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  # Coverage slows every test that links a library, so only the tree for long runs has it there.
  set(guided xfuture_fuzz_targets)
  if(XFUTURE_FUZZ_LIBRARIES)
    list(APPEND guided xfuture_http xfuture_api xfuture_websocket)
  endif()
  foreach(target IN LISTS guided)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE xfuture_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  xfuture_command_test(fuzz COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py
                                    --program $<TARGET_FILE:fuzz> --runs 5000 TIMEOUT 600)
endif()
