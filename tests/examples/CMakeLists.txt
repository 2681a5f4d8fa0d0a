if(NOT XFUTURE_BUILD_PROGRAMS)
  return()
endif()

xfuture_script_test(examples.demo test_demo.py)

xfuture_test(rest_api_test SOURCES ${PROJECT_SOURCE_DIR}/examples/rest_api/api_test.cpp LINK rest_api_routes)

xfuture_program(whole_service whole_service.cpp)
target_compile_options(whole_service PRIVATE -O0)
target_link_libraries(whole_service PRIVATE xfuture::http xfuture_test_settings)
xfuture_script_test(examples.services test_services.py)

if(TARGET orders)
  xfuture_script_test(examples.orders ../../examples/orders/test_orders.py)
endif()
