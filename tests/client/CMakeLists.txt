add_library(client_test_rig STATIC rig.cpp)
xfuture_configure(client_test_rig)
target_link_libraries(client_test_rig PUBLIC testbed_routes xfuture_test_settings)

xfuture_test(http_client_test
  SOURCES behaviour_test.cpp h1_test.cpp
  LINK client_test_rig THREADED EACH_DRIVER)
