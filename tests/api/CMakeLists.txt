xfuture_test(api_test SOURCES json_test.cpp reflect_test.cpp router_test.cpp ../fuzz/typed_json.cpp LINK xfuture::api)

# A sanitizer adds nothing to these.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_command_test(api.mistakes COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_mistakes.py
                                            ${CMAKE_CXX_COMPILER})
  xfuture_program(typed_shop shop.cpp)
  target_compile_options(typed_shop PRIVATE -O0)
  target_compile_options(typed_shop PRIVATE -O0)
  target_link_libraries(typed_shop PRIVATE xfuture::api)
  xfuture_script_test(api.outside test_outside.py TIMEOUT 400)
endif()
