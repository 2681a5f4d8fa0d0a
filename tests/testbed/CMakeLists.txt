xfuture_program(testbed main.cpp routes.cpp)
target_link_libraries(testbed PRIVATE xfuture::http CLI11::CLI11)
