file(GLOB checks CONFIGURE_DEPENDS checks/*.c)
add_executable(phot-gpu-check ${checks})
phot_use_internals(phot-gpu-check)
target_link_libraries(phot-gpu-check PRIVATE op_harness phot)

add_subdirectory(emulation)
add_dependencies(phot-gpu-check cuda_emulation)
add_test(NAME cuda_emulated_checks COMMAND phot-gpu-check cuda)
set_tests_properties(cuda_emulated_checks PROPERTIES TIMEOUT 600
    ENVIRONMENT "${PHOT_TEST_ENVIRONMENT};PHOT_CUDA_MODULE=$<TARGET_FILE:cuda_emulation>")
