add_executable(consumer ${CMAKE_CURRENT_LIST_DIR}/main.cpp)
target_link_libraries(consumer PRIVATE xfuture::http xfuture::graph)

add_executable(service ${CMAKE_CURRENT_LIST_DIR}/service.cpp)
target_link_libraries(service PRIVATE xfuture::api xfuture::conf xfuture::websocket)
if(TARGET xfuture::postgres AND TARGET xfuture::redis)
  target_link_libraries(service PRIVATE xfuture::postgres xfuture::redis)
  target_compile_definitions(service PRIVATE WITH_DATABASES)
endif()
