/* The three products of a convolution, each computed just as its arguments describe it. */
#ifndef PH_DEVICE_CPU_SETS_SPATIAL_PRODUCTS_H
#define PH_DEVICE_CPU_SETS_SPATIAL_PRODUCTS_H

#include "device/cpu/simd/simd.h"
#include "device/spatial.h"

#define ph_conv_product PH_IN_SET(ph_conv_product)

static inline int64_t ph_conv_weight_count(const ph_conv_shape *shape) {
    return ph_totals_of(&shape->windows).taps * shape->windows.channels / shape->groups *
           shape->filters;
}

/* Whether each channel has one filter to itself. */
static inline bool ph_is_depthwise(const ph_conv_shape *shape) {
    return shape->groups > 1 && shape->groups == shape->windows.channels &&
           shape->groups == shape->filters;
}

/*
 * Runs on as many threads as are worth it. If `flipped`, the weight in the arguments is that of the
 * convolution with image and features exchanged: its taps reversed, and each group's transposed.
 */
phot_status ph_conv_product(ph_cpu *cpu, const ph_conv_args *args, bool flipped);

#endif
