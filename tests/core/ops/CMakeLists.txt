phot_add_tests(ops LIBRARIES op_harness)
