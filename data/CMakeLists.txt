find_package(ZLIB REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
phot_add_part(data LIBRARIES ${ZLIB_LIBRARIES} PkgConfig::jansson)
