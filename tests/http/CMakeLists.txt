xfuture_test(http_machines_test
  SOURCES base64_test.cpp body_and_writer_test.cpp head_parser_test.cpp json_models.cpp json_test.cpp
          message_test.cpp
  LINK xfuture::http)
set_source_files_properties(json_models.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(http_test_site STATIC exchange.cpp h2_wire.cpp site.cpp wire.cpp)
xfuture_configure(http_test_site)
xfuture_compile_by_folder(http_test_site)
target_link_libraries(http_test_site PUBLIC testbed_routes xfuture_test_settings PkgConfig::XFUTURE_NGHTTP2
                                     PRIVATE OpenSSL::SSL)

xfuture_test(http_versions_test
  SOURCES driven_machine.cpp h1_machine_test.cpp h2_machine_test.cpp h2_priority_test.cpp hpack_test.cpp
          nghttp2_peer.cpp
  LINK http_test_site)

xfuture_test(http_server_test
  SOURCES behaviour_test.cpp h1_server_test.cpp half_close_test.cpp job_handler_test.cpp lifecycle_test.cpp
          service_test.cpp shutdown_test.cpp tunnel_test.cpp
  LINK http_test_site THREADED EACH_DRIVER)

xfuture_test(http2_server_test
  SOURCES h2_abuse_test.cpp h2_server_test.cpp
  LINK http_test_site THREADED EACH_DRIVER)

xfuture_test(http_proxy_test
  SOURCES early_hints_test.cpp leniency_test.cpp path_guard_test.cpp proxy_balance_test.cpp proxy_drain_test.cpp
          proxy_h2_test.cpp proxy_memory_test.cpp proxy_test.cpp
  LINK http_test_site THREADED EACH_DRIVER)

xfuture_test(http_resource_test
  SOURCES content_memory_test.cpp resource_test.cpp
  LINK http_test_site xfuture_test_allocations THREADED EACH_DRIVER)

xfuture_test(http_dump_test SOURCES dump_test.cpp LINK xfuture::graph xfuture::http)

xfuture_test(http_service_test
  SOURCES access_log_test.cpp lifetime_test.cpp middleware_test.cpp operations_test.cpp password_test.cpp
          progress_test.cpp request_context_test.cpp status_error_test.cpp
  LINK http_test_site OpenSSL::Crypto PkgConfig::XFUTURE_CRYPT THREADED)

xfuture_test(http_front_test SOURCES front_test.cpp hosts_test.cpp LINK xfuture::http)

xfuture_test(http_hooks_test SOURCES background_test.cpp error_hook_test.cpp LINK xfuture::http)

if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  xfuture_command_test(http_service_test.promtool COMMAND $<TARGET_FILE:http_service_test> [promtool])
endif()

# A stall is reported only where no other thread runs, so this is a program of its own.
xfuture_test(http_timeout_test SOURCES budget_test.cpp timeout_test.cpp LINK http_test_site)

xfuture_test(http_content_test
  SOURCES file_versions_test.cpp files_test.cpp forms_test.cpp output_test.cpp
  LINK http_test_site THREADED EACH_DRIVER)

xfuture_command_test(wrong_signatures COMMAND ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} -DSOURCE=${PROJECT_SOURCE_DIR}
                                              -P ${CMAKE_CURRENT_SOURCE_DIR}/wrong_signatures.cmake)
