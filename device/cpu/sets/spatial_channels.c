/* Depthwise convolutions, where each channel has one filter to itself, with channels in the lanes.
 */
#include "device/cpu/sets/spatial_method.h"

static double cost(const ph_conv_shape *shape, ph_conv_part result) {
    if (shape->groups != shape->windows.channels || shape->groups != shape->filters)
        return INFINITY;
    return (result == PH_FEATURES ? 3 : 5) * (double)ph_totals_of(&shape->windows).windows *
           (double)(ph_conv_depth(shape) * ph_divide_up(shape->filters, PH_LANES));
}

/* `start` plus the sum over i of the vectors at a + offsets[i] and at b + i * step, multiplied. */
PH_INLINE ph_vec dot(ph_vec start, const ph_real *a, const int64_t *offsets, const ph_real *b,
                     int64_t step, int64_t count, int64_t left) {
    ph_vec other = ph_vec_splat(0);
    int64_t i = 0;
    for (; i + 1 < count; i += 2, b += 2 * step) {
        start = ph_vec_fma(ph_vec_load(a + offsets[i]), ph_vec_load_upto(b, left), start);
        other =
            ph_vec_fma(ph_vec_load(a + offsets[i + 1]), ph_vec_load_upto(b + step, left), other);
    }
    if (i < count)
        start = ph_vec_fma(ph_vec_load(a + offsets[i]), ph_vec_load_upto(b, left), start);
    return start + other;
}

/* For some of the windows, one vector of channels, of which `left` are real. */
PH_INLINE void run_lanes(ph_conv_part result, const ph_conv_step *step, ph_range windows,
                         int64_t at, int64_t left) {
    const int64_t width = step->blocks->filters, taps = step->blocks->depth;
    const int64_t *corners = step->blocks->corners + windows.begin, *patch = step->blocks->patch;
    const int64_t count = windows.end - windows.begin;
    ph_real *features = step->features + windows.begin * width + at;
    ph_real *box = step->box + at, *weight = step->weight + at;
    if (result == PH_FEATURES) {
        ph_vec bias = step->bias ? ph_vec_load_upto(step->bias + at, left) : ph_vec_splat(0);
        ph_vec lowest = ph_lowest_feature(step);
        for (int64_t i = 0; i < count; i++) {
            ph_vec sum = dot(bias, box + corners[i], patch, weight, width, taps, left);
            ph_vec_store_upto(features + i * width, left, ph_vec_at_least(sum, lowest));
        }
    } else if (result == PH_WEIGHT) {
        for (int64_t tap = step->rows.begin; tap < step->rows.end; tap++) {
            ph_vec sum =
                dot(ph_vec_splat(0), box + patch[tap], corners, features, width, count, left);
            ph_vec_store_upto(weight + tap * width, left,
                              ph_vec_load_upto(weight + tap * width, left) + sum);
        }
    } else {
        for (int64_t tap = 0; tap < taps; tap++) {
            ph_vec factor = ph_vec_load_upto(weight + tap * width, left);
            for (int64_t i = 0; i < count; i++) {
                ph_real *pixel = box + corners[i] + patch[tap];
                ph_vec feature = ph_vec_load_upto(features + i * width, left);
                ph_vec_store(pixel, ph_vec_fma(feature, factor, ph_vec_load(pixel)));
            }
        }
    }
}

/* A few windows at a time, whose pixels stay in the first-level cache for all the channels. */
PH_INLINE void run(ph_conv_part result, const ph_conv_step *step) {
    enum { WINDOWS = 16 };
    int64_t left = step->blocks->filters % PH_LANES, whole = step->blocks->filters - left;
    for (int64_t first = 0; first < step->block.count; first += WINDOWS) {
        ph_range windows = {first, ph_min(first + WINDOWS, step->block.count)};
        for (int64_t at = 0; at < whole; at += PH_LANES)
            run_lanes(result, step, windows, at, PH_LANES);
        if (left > 0)
            run_lanes(result, step, windows, whole, left);
    }
}

static void scatter(const ph_conv_step *step) {
    run(PH_IMAGE, step);
}

static void gather(const ph_conv_step *step) {
    run(PH_FEATURES, step);
}

static void add_to_weight(const ph_conv_step *step) {
    run(PH_WEIGHT, step);
}

const ph_conv_method ph_conv_by_channels = {
    .cost = cost,
    .run = {[PH_IMAGE] = scatter, [PH_FEATURES] = gather, [PH_WEIGHT] = add_to_weight},
};
