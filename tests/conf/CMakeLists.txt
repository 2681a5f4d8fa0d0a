xfuture_test(conf_test SOURCES conf_test.cpp LINK xfuture::conf)

if(XFUTURE_BUILD_PROGRAMS)
  set(python ${CMAKE_COMMAND} -E env XFUTURE_BIN=$<TARGET_FILE_DIR:xfserve> ${Python3_EXECUTABLE} -B)
  xfuture_command_test(xfserve.check COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_check.py)
  xfuture_command_test(xfserve.serve COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_serve.py)
endif()
