# A sanitizer adds nothing to a check of syntax.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  get_target_property(json_include nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM json_include PREPEND -I)
  xfuture_command_test(docs COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks.py
                                    ${CMAKE_CXX_COMPILER} ${flags} -I${XFUTURE_ASIO_INCLUDE_DIR} ${json_include})
endif()

xfuture_command_test(docs.links COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_links.py)

# The pipelined client is subtle, so the very text that a reader copies is run.
set(page ${PROJECT_SOURCE_DIR}/docs/guides/own-protocol.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
foreach(name pipeline.hpp main.cpp)
  if(NOT text MATCHES "```cpp\n(// ${name}\n[^`]*)```")
    message(FATAL_ERROR "${page} has no block that begins with // ${name}")
  endif()
  file(CONFIGURE OUTPUT guide/${name} CONTENT "@CMAKE_MATCH_1@" @ONLY)
endforeach()

xfuture_test(pipeline_test SOURCES pipeline_test.cpp LINK xfuture::net)
target_include_directories(pipeline_test SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/guide)

if(XFUTURE_BUILD_PROGRAMS)
  xfuture_program(pipeline_guide ${CMAKE_CURRENT_BINARY_DIR}/guide/main.cpp)
  target_link_libraries(pipeline_guide PRIVATE xfuture::net xfuture_test_settings)
  xfuture_script_test(docs.pipeline test_pipeline.py)
endif()
