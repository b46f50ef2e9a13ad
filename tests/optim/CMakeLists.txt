phot_add_tests(optim)
