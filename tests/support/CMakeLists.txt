# Tests are not optimised in any tree, because they take far longer to compile than to run.
add_library(xfuture_test_settings INTERFACE)
target_compile_options(xfuture_test_settings INTERFACE -O0)
target_compile_definitions(xfuture_test_settings INTERFACE CATCH_CONFIG_FAST_COMPILE)
target_include_directories(xfuture_test_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(xfuture_test_settings INTERFACE Catch2::Catch2 Threads::Threads)

add_library(xfuture_test_main STATIC main.cpp)
xfuture_configure(xfuture_test_main)
target_link_libraries(xfuture_test_main PUBLIC xfuture_test_settings)

# Owns the precompiled header. It is a program so that its flags for position independence are those of the tests.
file(CONFIGURE OUTPUT headers.cpp CONTENT "int main() {}\n")
add_executable(xfuture_test_headers ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
xfuture_configure(xfuture_test_headers)
target_link_libraries(xfuture_test_headers PRIVATE xfuture_test_settings)
target_precompile_headers(xfuture_test_headers PRIVATE catch.hpp <array> <atomic> <chrono> <coroutine> <memory> <mutex>
                                                       <optional> <span> <string> <thread> <variant> <vector>)

add_executable(xfuture_if_uring if_uring.cpp)
xfuture_configure(xfuture_if_uring)
xfuture_use_drivers(xfuture_if_uring)

# Replaces operator new: see allocations.hpp. Name it directly in a test's LINK, as an object library is not passed on.
add_library(xfuture_test_allocations OBJECT allocations.cpp)
xfuture_configure(xfuture_test_allocations)
target_link_libraries(xfuture_test_allocations PUBLIC xfuture::future PRIVATE xfuture_test_settings)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # Clang always links this sanitizer's own operators, which are not weak. So the linker points their names at ours.
  target_compile_definitions(xfuture_test_allocations PRIVATE XFUTURE_OPERATORS_BY_LINKER)
  foreach(operator _Znwm _Znam)
    target_link_options(xfuture_test_allocations INTERFACE LINKER:--defsym=${operator}=xfuture_test_allocate
                        LINKER:--defsym=${operator}RKSt9nothrow_t=xfuture_test_try_allocate)
  endforeach()
  foreach(operator _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t)
    target_link_options(xfuture_test_allocations INTERFACE LINKER:--defsym=${operator}=xfuture_test_deallocate)
  endforeach()
endif()
