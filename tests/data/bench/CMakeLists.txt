add_executable(phot-bench-data main.c)
phot_use_internals(phot-bench-data)
target_link_libraries(phot-bench-data PRIVATE phot)
