phot_add_tests(sequence)
