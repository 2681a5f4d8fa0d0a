xfuture_program(xfserve INSTALL flags.cpp main.cpp proxy_service.cpp)
xfuture_compile_by_folder(xfserve)
target_link_libraries(xfserve PRIVATE xfuture::conf CLI11::CLI11)
target_compile_definitions(xfserve PRIVATE XFUTURE_VERSION="${PROJECT_VERSION}")
