phot_add_tests(safetensors SOURCES safetensors.c LIBRARIES test_file_fixture)
