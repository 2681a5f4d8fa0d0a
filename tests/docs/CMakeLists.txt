# A sanitizer adds nothing to a check of syntax.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  get_target_property(json_include nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM json_include PREPEND -I)
  xfuture_command_test(docs COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks.py
                                    ${CMAKE_CXX_COMPILER} ${flags} -I${XFUTURE_ASIO_INCLUDE_DIR} ${json_include})
endif()
