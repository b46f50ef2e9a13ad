phot_add_tests(run)
