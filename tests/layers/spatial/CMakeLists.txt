file(GLOB sources CONFIGURE_DEPENDS *.c)
phot_add_tests(spatial SOURCES ${sources} ${PROJECT_SOURCE_DIR}/tests/ext/run/workspace.c
               LIBRARIES test_support)
add_dependencies(test_spatial phot_cli cuda_emulation)
