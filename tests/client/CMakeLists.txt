xfuture_test(http_client_test
  SOURCES behaviour_test.cpp coding_test.cpp connecting_test.cpp cookie_file_test.cpp h1_test.cpp h2_test.cpp
          leniency_test.cpp memory_test.cpp middleware_test.cpp phases_test.cpp pool_test.cpp replay_test.cpp
          resource_test.cpp rig.cpp styles_test.cpp text_test.cpp trailers_test.cpp
  LINK http_test_site xfuture_test_allocations THREADED EACH_DRIVER)
xfuture_use_asio_coroutines(http_client_test)
xfuture_use_http_libraries(http_client_test)

xfuture_script_test(xfetch.beside_curl test_beside_curl.py)
xfuture_script_test(xfetch.pasted_commands test_pasted_commands.py)
xfuture_script_test(xfetch.programs test_programs.py)
xfuture_script_test(xfetch.proxies_beside_curl test_proxies_beside_curl.py)
