if(XFUTURE_INSTALL)
  set(prefix "${CMAKE_CURRENT_BINARY_DIR}/moved prefix")
  xfuture_command_test(package.install
    COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG>
            -DPREFIX=${prefix} -DHAS_PROGRAMS=${XFUTURE_BUILD_PROGRAMS} -DBINDIR=${CMAKE_INSTALL_BINDIR}
            -DINCLUDEDIR=${CMAKE_INSTALL_INCLUDEDIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
  set_tests_properties(package.install PROPERTIES FIXTURES_SETUP installed)

  # Builds the outside project in ./<name> against the installed copy, and runs its program "consumer".
  function(outside_project_test name)
    xfuture_command_test(package.${name}
      COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/${name}
              ${CMAKE_CURRENT_BINARY_DIR}/${name} --build-generator ${CMAKE_GENERATOR}
              --build-options --fresh -DCMAKE_PREFIX_PATH=${prefix} ${ARGN} --test-command consumer)
    set_tests_properties(package.${name} PROPERTIES FIXTURES_REQUIRED installed)
  endfunction()

  outside_project_test(consumer -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS})

  # Not if the libraries need a sanitizer's run-time or another standard library, which g++ would not link.
  find_program(XFUTURE_OLD_GCC g++-12)
  if(XFUTURE_OLD_GCC AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|-stdlib")
    outside_project_test(old_gcc -DCMAKE_CXX_COMPILER=${XFUTURE_OLD_GCC})
  endif()
endif()

xfuture_command_test(package.subproject
  COMMAND ${CMAKE_COMMAND} --fresh -S ${CMAKE_CURRENT_SOURCE_DIR}/parent -B ${CMAKE_CURRENT_BINARY_DIR}/parent
          -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})

# Never built: it gives the outside program a compile command, for clang-tidy and for editors.
add_library(xfuture_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
xfuture_configure(xfuture_package_consumer)
target_link_libraries(xfuture_package_consumer PRIVATE xfuture::http)
