if(XFUTURE_INSTALL)
  xfuture_command_test(package.installed
    COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG>
            -DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/installed -DGENERATOR=${CMAKE_GENERATOR}
            -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed.cmake)
endif()

xfuture_command_test(package.subproject
  COMMAND ${CMAKE_COMMAND} --fresh -S ${CMAKE_CURRENT_SOURCE_DIR}/parent -B ${CMAKE_CURRENT_BINARY_DIR}/parent
          -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})

# Never built: it gives the outside program a compile command, for clang-tidy and for editors.
add_library(xfuture_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
xfuture_configure(xfuture_package_consumer)
target_link_libraries(xfuture_package_consumer PRIVATE xfuture::future)
