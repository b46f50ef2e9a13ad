phot_add_tests(core)
