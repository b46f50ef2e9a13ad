/* Checks of a GPU against the CPU. They need no Criterion, so they also run on a bare GPU host. */
#ifndef PH_TESTS_CUDA_CHECKS_H
#define PH_TESTS_CUDA_CHECKS_H

#include <phot/phot.h>

/* A check fails by leaving an error in the context. */
typedef struct gpu_check {
    const char *name;
    void (*run)(phot_context *ctx, phot_device gpu, const void *data);
    const void *data;
} gpu_check;

#endif
