# Installs what find_package(xfuture) reads. The libraries and programs install themselves: see targets.cmake.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/xfuture)
configure_file(${CMAKE_CURRENT_LIST_DIR}/xfuture-config.cmake.in xfuture-config.cmake @ONLY)
write_basic_package_version_file(xfuture-config-version.cmake COMPATIBILITY SameMinorVersion)

install(EXPORT xfuture-targets NAMESPACE xfuture:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/xfuture-config.cmake ${PROJECT_BINARY_DIR}/xfuture-config-version.cmake
        DESTINATION ${package_dir})
