phot_add_part(run LIBRARIES PkgConfig::jansson)
