file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(phot-bench ${sources})
phot_use_internals(phot-bench)
target_link_libraries(phot-bench PRIVATE phot)
