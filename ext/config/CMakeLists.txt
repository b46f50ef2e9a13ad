pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
phot_add_part(config LIBRARIES PkgConfig::yaml PkgConfig::jansson)
