phot_add_tests(layers)
