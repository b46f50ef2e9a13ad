/*
 * Choosing how to compute a convolution. With a stride of one, its transpose is a convolution too,
 * with the weight flipped. So each product has a second form, which puts the other side's channels
 * in the lanes: the way to fill them when there are few channels or few filters.
 */
#include "device/cpu/sets/rows.h"
#include "device/cpu/sets/spatial_products.h"

static bool can_flip(const ph_conv_shape *shape) {
    bool dense = !ph_is_depthwise(shape);
    for (int axis = 0; axis < PH_WINDOW_AXES; axis++)
        dense &= shape->windows.axes[axis].stride == 1;
    return dense;
}

/* The same product, with the image and the features exchanged. */
static ph_conv_args flip(const ph_conv_args *args) {
    ph_conv_args other = *args;
    for (int axis = 0; axis < PH_WINDOW_AXES; axis++) {
        const ph_slide *slide = &args->shape.windows.axes[axis];
        ph_slide *flipped = &other.shape.windows.axes[axis];
        flipped->length = slide->count;
        flipped->count = slide->length;
        flipped->before = ph_slide_span(slide) - 1 - slide->before;
    }
    other.shape.windows.channels = args->shape.filters;
    other.shape.filters = args->shape.windows.channels;
    other.parts[PH_IMAGE] = args->parts[PH_FEATURES];
    other.parts[PH_FEATURES] = args->parts[PH_IMAGE];
    if (args->result != PH_WEIGHT)
        other.result = args->result == PH_IMAGE ? PH_FEATURES : PH_IMAGE;
    other.feature_sums = NULL;
    return other;
}

/* A tile one vector wide waits on its sums, and takes about a third longer. */
static double vectors(int64_t columns) {
    return columns <= PH_LANES ? 1.4 : (double)ph_divide_up(columns, PH_LANES);
}

/* Roughly, in vector multiply-adds. */
static double cost(const ph_conv_args *args) {
    const double storing = 2, scattering = 7;
    const ph_conv_shape *shape = &args->shape;
    ph_window_totals totals = ph_totals_of(&shape->windows);
    int64_t depth = totals.taps * shape->windows.channels / shape->groups;
    int64_t filters = shape->filters / shape->groups;
    double each = args->result == PH_IMAGE ? vectors(depth) * ((double)filters + scattering)
                                           : vectors(filters) * ((double)depth + storing);
    return each * (double)totals.windows * (double)shape->groups;
}

PH_KERNEL(conv) {
    if (!can_flip(&args->shape))
        return ph_conv_product(cpu, args, false);
    const double flipping = 8 * (double)ph_conv_weight_count(&args->shape), margin = 1.02;
    ph_conv_args other = flip(args);
    if (cost(args) <= margin * cost(&other) + flipping)
        return ph_conv_product(cpu, args, false);
    if (args->feature_sums)
        ph_sum_rows(ph_totals_of(&args->shape.windows).windows, args->shape.filters,
                    args->shape.filters, args->parts[PH_FEATURES], args->feature_sums);
    return ph_conv_product(cpu, &other, true);
}
