xfuture_program(hello hello.cpp)
target_link_libraries(hello PRIVATE xfuture::http)
