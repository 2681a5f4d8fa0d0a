xfuture_program(xfetch INSTALL cookie_file.cpp dialling.cpp exit_code.cpp file_names.cpp flags.cpp input.cpp main.cpp
                               output.cpp payload.cpp printable.cpp progress_bar.cpp record.cpp retries.cpp setup.cpp
                               transfer.cpp urls.cpp write_out.cpp)
xfuture_compile_by_folder(xfetch)
target_link_libraries(xfetch PRIVATE xfuture::http CLI11::CLI11)
target_compile_definitions(xfetch PRIVATE XFUTURE_VERSION="${PROJECT_VERSION}")
