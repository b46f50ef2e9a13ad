/*
 * Choosing how to compute a convolution. With a stride of one, its transpose is a convolution too,
 * with the weight flipped. So each product has a second form, which puts the other side's channels
 * in the lanes: the way to fill them when there are few channels or few filters.
 */
#include "device/cpu/sets/rows.h"
#include "device/cpu/sets/spatial_planes.h"
#include "device/cpu/sets/spatial_products.h"

static bool can_flip(const ph_conv_shape *shape) {
    bool dense = true;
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

/* The cost is roughly in vector multiply-adds. */
typedef struct choice {
    ph_conv_method method;
    double cost;
} choice;

static choice cheapest(const ph_conv_args *args) {
    const double storing = 2, scattering = 7, turning = 4;
    const ph_conv_shape *shape = &args->shape;
    const ph_slide *line = &shape->windows.axes[PH_WINDOW_AXES - 1];
    ph_window_totals totals = ph_totals_of(&shape->windows);
    int64_t channels = shape->windows.channels / shape->groups;
    int64_t depth = totals.taps * channels, filters = shape->filters / shape->groups;
    double patches = (double)totals.windows * (double)shape->groups;
    if (args->result == PH_IMAGE)
        return (choice){PH_BY_TILES, patches * vectors(depth) * ((double)filters + scattering)};

    double tiles = vectors(filters) * ((double)depth + storing);
    double planes = (double)(ph_round_up(filters, PH_PLANE_FILTERS) * depth) *
                        (double)ph_divide_up(line->count, PH_LANES) / (double)line->count +
                    turning * (double)(ph_divide_up(channels, 8) + ph_divide_up(filters, 8));
    bool by_planes = PH_LANES >= 8 && shape->groups == 1 && line->stride == 1 &&
                     filters < 2 * (int64_t)PH_LANES && planes < tiles;
    return (choice){by_planes ? PH_BY_PLANES : PH_BY_TILES, patches * (by_planes ? planes : tiles)};
}

PH_KERNEL(conv) {
    const ph_conv_shape *shape = &args->shape;
    if (shape->groups > 1 && shape->groups == shape->windows.channels &&
        shape->groups == shape->filters)
        return ph_conv_product(cpu, args, PH_BY_CHANNELS, false);
    ph_conv_args other = flip(args);
    choice plain = cheapest(args), flipped = can_flip(shape) ? cheapest(&other) : plain;
    if (plain.cost <= 1.02 * flipped.cost + 8 * (double)ph_conv_weight_count(shape))
        return ph_conv_product(cpu, args, plain.method, false);
    if (args->feature_sums)
        ph_sum_rows(ph_totals_of(&shape->windows).windows, shape->filters, shape->filters,
                    args->parts[PH_FEATURES], args->feature_sums);
    return ph_conv_product(cpu, &other, flipped.method, true);
}
