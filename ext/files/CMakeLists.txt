pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
phot_add_part(files LIBRARIES PkgConfig::jansson)
