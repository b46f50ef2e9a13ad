phot_add_tests(layers)
add_dependencies(test_layers cuda_emulation)
