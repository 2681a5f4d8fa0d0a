# g++ 12 frees some temporaries of a co_await expression twice, and g++ 13 crashes on others.
set(XFUTURE_LEAST_CLANG 16)
set(XFUTURE_LEAST_GCC 14)

# The validator for find_program. It asks the compiler, because a name such as c++ tells nothing.
function(xfuture_validate_compiler is_sound path)
  execute_process(COMMAND ${path} -dM -E -x c++ /dev/null OUTPUT_VARIABLE macros ERROR_QUIET)
  if(macros MATCHES "#define __clang_major__ ([0-9]+)")
    set(least ${XFUTURE_LEAST_CLANG})
  elseif(macros MATCHES "#define __GNUC__ ([0-9]+)")
    set(least ${XFUTURE_LEAST_GCC})
  endif()
  if(NOT DEFINED least OR CMAKE_MATCH_1 LESS least)
    set(${is_sound} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Chooses the compiler of a top-level build, unless the user has. Call it before project().
function(xfuture_pick_compiler)
  if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR OR CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE
     OR NOT "$ENV{CXX}$ENV{CMAKE_TOOLCHAIN_FILE}" STREQUAL "")
    return()
  endif()
  find_program(sound_compiler NO_CACHE VALIDATOR xfuture_validate_compiler
               NAMES clang++-19 clang++ c++ g++ clang++-22 clang++-21 clang++-20 clang++-18 clang++-17 clang++-16
                     g++-16 g++-15 g++-14)
  # Stopping before project() keeps an unsound default out of the cache, so that the next try searches again.
  if(NOT sound_compiler)
    message(FATAL_ERROR "xfuture needs clang ${XFUTURE_LEAST_CLANG}+ or g++ ${XFUTURE_LEAST_GCC}+, and found neither. "
                        "Install one (Debian package: clang-19), or name it with -DCMAKE_CXX_COMPILER.")
  endif()
  set(CMAKE_CXX_COMPILER ${sound_compiler} CACHE FILEPATH "The C++ compiler" FORCE)
endfunction()

function(xfuture_check_compiler)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS XFUTURE_LEAST_GCC)
    set(problem "g++ ${CMAKE_CXX_COMPILER_VERSION} miscompiles coroutines")
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS XFUTURE_LEAST_CLANG)
    set(problem "clang ${CMAKE_CXX_COMPILER_VERSION} is too old")
  else()
    return()
  endif()
  message(FATAL_ERROR "${problem}: xfuture needs clang ${XFUTURE_LEAST_CLANG}+ or g++ ${XFUTURE_LEAST_GCC}+. "
                      "Install one (Debian package: clang-19), and configure again with "
                      "--fresh -DCMAKE_CXX_COMPILER=clang++-19.")
endfunction()
