xfuture_test(auth_test SOURCES jwks_test.cpp jwt_test.cpp password_test.cpp session_test.cpp tracing_test.cpp
             LINK xfuture::api OpenSSL::Crypto THREADED)

# A sanitizer adds nothing to a comparison with other libraries.
if(XFUTURE_BUILD_PROGRAMS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_executable(auth_service service.cpp)
  xfuture_configure(auth_service)
  target_compile_options(auth_service PRIVATE -O0)
  target_link_libraries(auth_service PRIVATE xfuture::api)
  set_target_properties(auth_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

  xfuture_use_python_with(jwt)
  xfuture_script_test(auth.interop test_beside_python.py)
endif()
