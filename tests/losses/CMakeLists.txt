phot_add_tests(losses)
