/* A module from another build. */
#include "device/cuda/module.h"

__attribute__((visibility("default"))) const ph_cuda_module phot_cuda_module = {"0.0.0", NULL};
