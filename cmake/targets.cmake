# Settings for every target that is compiled here. None of them reaches a user's targets.
function(xfuture_configure target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                                           -Wno-missing-field-initializers)
endfunction()

# xfuture_library(<name> <sources>...) defines xfuture::<name>, whose public headers are in ./include.
function(xfuture_library name)
  add_library(xfuture_${name} ${ARGN})
  add_library(xfuture::${name} ALIAS xfuture_${name})
  xfuture_configure(xfuture_${name})
  target_compile_features(xfuture_${name} PUBLIC cxx_std_20)
  target_include_directories(xfuture_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                             PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

# xfuture_program(<name> <sources>...) defines a program in bin/ of the build tree.
function(xfuture_program name)
  add_executable(${name} ${ARGN})
  xfuture_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# Gives a library's own sources Asio and, where it was found, liburing.
function(xfuture_use_drivers target)
  target_include_directories(${target} SYSTEM PRIVATE ${XFUTURE_ASIO_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE ASIO_NO_DEPRECATED)
  if(XFUTURE_URING_FOUND)
    target_compile_definitions(${target} PRIVATE XFUTURE_HAS_URING)
    target_link_libraries(${target} PRIVATE PkgConfig::XFUTURE_URING)
  endif()
endfunction()
