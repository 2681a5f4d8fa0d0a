if(NOT XFUTURE_BUILD_PROGRAMS)
  return()
endif()

xfuture_program(two_servers two_servers.cpp)
target_compile_options(two_servers PRIVATE -O0)
target_link_libraries(two_servers PRIVATE xfuture::http xfuture_test_settings)

xfuture_script_test(process.reconfigure test_reconfigure.py)
xfuture_script_test(process.upgrade test_upgrade.py EACH_DRIVER)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_script_test(process.company test_company.py TIMEOUT 400)
endif()
