xfuture_test(tls_test
  SOURCES choosing_test.cpp context_test.cpp files_test.cpp handshake_test.cpp helpers.cpp record_test.cpp session_test.cpp
          unread_replies_test.cpp
  LINK xfuture_stream_suite xfuture::tls OpenSSL::SSL THREADED EACH_DRIVER)
# record_test.cpp counts these calls.
target_link_options(tls_test PRIVATE
  LINKER:--wrap=SSL_read,--wrap=SSL_write,--wrap=SSL_free_buffers,--wrap=ERR_clear_error)

if(XFUTURE_BUILD_PROGRAMS)
  xfuture_command_test(echo_example
    COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_echo.py $<TARGET_FILE:echo> EACH_DRIVER)
endif()
