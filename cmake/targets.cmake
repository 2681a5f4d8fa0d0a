include(GNUInstallDirs)

# Builds every library and program, and no test.
add_custom_target(xfuture_products)

# Settings for every target that is compiled here. None of them reaches a user's targets.
function(xfuture_configure target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion
                                           -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # g++ takes sources that are compiled together for headers, and a variable named like any type for a shadow.
    target_compile_options(${target} PRIVATE -Wshadow=local -Wno-subobject-linkage)
  else()
    target_compile_options(${target} PRIVATE -Wshadow)
  endif()
endfunction()

# Compiles each folder of a target's sources as one file. Parsing headers is most of the time that building and linting
# take, and this does it once for a folder. A source that sets SKIP_UNITY_BUILD_INCLUSION stays apart.
# A library with many folders also precompiles headers, but only those of the layers below it: its own could change what
# a name means in a source that does not include them.
function(xfuture_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "in_${group}")
  endforeach()
endfunction()

# xfuture_library(<name> <sources>...) defines and installs xfuture::<name>, whose public headers are in ./include.
function(xfuture_library name)
  add_library(xfuture_${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY XFUTURE_LIBRARIES ${name})
  add_library(xfuture::${name} ALIAS xfuture_${name})
  add_dependencies(xfuture_products xfuture_${name})
  xfuture_configure(xfuture_${name})
  cmake_language(EVAL CODE "cmake_language(DEFER CALL xfuture_compile_by_folder xfuture_${name})")
  set_target_properties(xfuture_${name} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH $ORIGIN)
  # Releases keep source compatibility, and not the layout of classes.
  set_target_properties(xfuture_${name} PROPERTIES VERSION ${PROJECT_VERSION}
                                                   SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(xfuture_${name} PUBLIC cxx_std_20)
  target_include_directories(xfuture_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                             PRIVATE ${PROJECT_SOURCE_DIR})
  if(XFUTURE_INSTALL)
    install(TARGETS xfuture_${name} EXPORT xfuture-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
endfunction()

# xfuture_program(<name> [INSTALL] <sources>...) defines a program in bin/ of the build tree.
function(xfuture_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INSTALL" "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  add_dependencies(xfuture_products ${name})
  xfuture_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(arg_INSTALL AND XFUTURE_INSTALL)
    install(TARGETS ${name})
    if(BUILD_SHARED_LIBS)
      file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
      set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
    endif()
  endif()
endfunction()

# Gives a program Asio with its coroutines, which older versions do not detect under clang.
function(xfuture_use_asio_coroutines target)
  target_include_directories(${target} SYSTEM PRIVATE ${XFUTURE_ASIO_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE ASIO_NO_DEPRECATED ASIO_HAS_CO_AWAIT)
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

# Links each library of HTTP that was found, and defines XFUTURE_HAS_<NAME> for it.
function(xfuture_use_http_libraries target)
  foreach(module IN ITEMS PSL IDN2 CRYPT ZLIB BROTLI ZSTD)
    if(XFUTURE_${module}_FOUND)
      target_link_libraries(${target} PRIVATE PkgConfig::XFUTURE_${module})
      target_compile_definitions(${target} PRIVATE XFUTURE_HAS_${module})
    endif()
  endforeach()
endfunction()
