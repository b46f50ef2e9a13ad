phot_add_tests(loader)
