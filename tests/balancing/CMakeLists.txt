xfuture_test(balancing_test
  SOURCES choice_test.cpp health_test.cpp relay_test.cpp sub_path_test.cpp ../net/dns_server.cpp ../net/helpers.cpp
  LINK xfuture::http xfuture_test_allocations THREADED)

xfuture_script_test(xfserve.tcp test_tcp.py)
# A sanitizer adds little to what these outside programs check.
if(XFUTURE_BUILD_PROGRAMS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_script_test(xfserve.balancing test_balancing.py TIMEOUT 400)
endif()
