phot_add_part(core)
target_compile_definitions(phot_core PRIVATE PHOT_VERSION="${PROJECT_VERSION}")
