/* What a fuzz target defines. It calls abort() if the library breaks a promise. */
#ifndef PH_TESTS_FUZZ_DRIVER_FUZZ_H
#define PH_TESTS_FUZZ_DRIVER_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
