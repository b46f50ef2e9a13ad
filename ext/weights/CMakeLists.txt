pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
phot_add_part(weights LIBRARIES HDF5::HDF5 PkgConfig::jansson)
