/* Runs an elementwise kernel over strided views, a two-dimensional block at a time. */
#ifndef PH_DEVICE_CPU_WALK_H
#define PH_DEVICE_CPU_WALK_H

#include "device/cpu/runtime.h"
#include "device/functions.h"
#include "device/loop.h"

/* Operand 0 is the output. Strides and steps count elements. */
typedef struct ph_block {
    int64_t rows, columns;
    void *data[PH_MAX_OPERANDS];
    int64_t stride[PH_MAX_OPERANDS]; /* from row to row */
    int64_t step[PH_MAX_OPERANDS];   /* from column to column */
} ph_block;

typedef void ph_block_kernel(const ph_block *block);

typedef struct ph_walk {
    ph_block_kernel *kernel;
    double nanoseconds; /* for one element, roughly */
    const ph_view *views[PH_MAX_OPERANDS];
    void *numbers[PH_MAX_OPERANDS]; /* the one element that stands in for a view that is NULL */
} ph_walk;

void ph_cpu_walk(ph_cpu *cpu, const ph_walk *walk);

/* A set's vector kernels for `map`. A function that has none is left to the scalar kernels. */
typedef struct ph_vector_maps {
    ph_block_kernel *functions[PH_FUNCTION_COUNT];
    ph_block_kernel *activate[PH_ACTIVATION_COUNT], *activate_grad[PH_ACTIVATION_COUNT];
} ph_vector_maps;

#endif
