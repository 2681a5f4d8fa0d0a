xfuture_program(xfetch INSTALL cookie_file.cpp exit_code.cpp flags.cpp input.cpp main.cpp output.cpp payload.cpp
                               progress_bar.cpp setup.cpp)
xfuture_compile_by_folder(xfetch)
target_link_libraries(xfetch PRIVATE xfuture::http CLI11::CLI11)
target_compile_definitions(xfetch PRIVATE XFUTURE_VERSION="${PROJECT_VERSION}")
