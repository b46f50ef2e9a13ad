# Installs the command, the headers, the libraries and their modules, for find_package and pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS phot_cli phot)
install(TARGETS phot_shared EXPORT phot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/phot TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
foreach(module phot_cuda phot_mpi phot_nccl)
    if(TARGET ${module})
        install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
    endif()
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/phot)
install(EXPORT phot NAMESPACE phot:: FILE phot-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(phot-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/phot-config-version.cmake DESTINATION ${package_dir})

# Paths relative to the file, so that it holds for any prefix.
file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/phot.pc.in phot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/phot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
