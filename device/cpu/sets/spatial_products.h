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

/* What a product puts in a vector's lanes. */
typedef enum ph_conv_method {
    PH_BY_TILES,    /* a matrix's columns, as the matrix product does */
    PH_BY_CHANNELS, /* channels, where each has one filter to itself */
    PH_BY_PLANES    /* neighbouring windows: see spatial_planes.h. Not for an image */
} ph_conv_method;

/*
 * Runs on as many threads as are worth it. If `flipped`, the weight in the arguments is that of the
 * convolution with image and features exchanged: its taps reversed, and each group's transposed.
 */
phot_status ph_conv_product(ph_cpu *cpu, const ph_conv_args *args, ph_conv_method method,
                            bool flipped);

#endif
