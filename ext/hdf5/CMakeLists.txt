find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
phot_add_part(hdf5 LIBRARIES HDF5::HDF5 ZLIB::ZLIB PkgConfig::jansson Threads::Threads)
