xfuture_script_test(interop.clients test_clients.py EACH_DRIVER)
xfuture_script_test(interop.http2 test_http2.py)
xfuture_script_test(interop.http2_peers test_http2_peers.py)
xfuture_script_test(interop.proxy test_proxy.py EACH_DRIVER)
xfuture_script_test(interop.uploads test_uploads.py)
xfuture_script_test(interop.files test_files.py EACH_DRIVER)
xfuture_script_test(interop.go test_go.py TIMEOUT 400)
xfuture_script_test(interop.process test_process.py EACH_DRIVER)

# LeakSanitizer cannot work under a tracer.
if(XFUTURE_URING_FOUND AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_script_test(interop.system_calls test_system_calls.py EACH_DRIVER)
endif()
xfuture_script_test(interop.framing test_framing.py)

# A sanitizer keeps freed memory, and reserves more than the cap.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_script_test(interop.soak test_soak.py EACH_DRIVER TIMEOUT 1200)
  xfuture_script_test(interop.fair_shares test_fair_shares.py)
endif()
