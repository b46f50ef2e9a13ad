/*
 * The norms. Each direction needs two sums over each group, and the parameters' gradients need the
 * same two over each channel. They are taken in doubles, in a fixed order.
 */
#include "device/cuda/threads.cuh"
#include "device/norm.h"

namespace ph {

struct Sums {
    double first, second;

    __device__ void add(Sums other, double weight = 1) {
        first += weight * other.first;
        second += weight * other.second;
    }
};

/* What normalising one element involves. */
template <class T> struct Element {
    int64_t group; /* among those of all the samples */
    T inverse;     /* of the deviation */
    T unit, scale, z;

    __device__ Element(const ph_normalize_args &args, int64_t at) {
        int64_t channel = at % args.channels, sample = at / args.channels / args.positions;
        group = sample * args.groups + channel / (args.channels / args.groups);
        inverse = PH_MATH(rsqrt)(((const T *)args.variance)[group] + (T)args.eps);
        unit = (((const T *)args.x)[at] - ((const T *)args.mean)[group]) * inverse;
        scale = args.scale ? ((const T *)args.scale)[channel] : 1;
        z = PH_MATH(fma)(unit, scale, args.bias ? ((const T *)args.bias)[channel] : (T)0);
    }

    /* The gradient for z. */
    __device__ T pull(phot_activation activation, T dy) const {
        T s = ph_slope_from_output(activation) ? PH_MATH(activate)(activation, z) : z;
        return PH_MATH(activate_grad)(activation, dy, s);
    }
};

/* The forward pass sums about the group's first element, so that a large mean costs no digits. */
template <class T>
__device__ double pivot(const ph_normalize_args &args, int64_t sample, int64_t channel) {
    int64_t first = channel - channel % (args.channels / args.groups);
    return args.centered ? ((const T *)args.x)[sample * args.positions * args.channels + first] : 0;
}

/* With no dy, an element's deviation and its square. With one, t and t u, for the unit u. */
template <class T> __device__ Sums terms(const ph_normalize_args &args, const T *dy, int64_t at) {
    if (!dy) {
        int64_t sample = at / args.channels / args.positions;
        double d = ((const T *)args.x)[at] - pivot<T>(args, sample, at % args.channels);
        return {d, d * d};
    }
    Element<T> element(args, at);
    double t = element.pull(args.activation, dy[at]);
    return {t, t * element.unit};
}

/* Sums [slabs, parts, channels] over x seen as [slabs, rows, channels]. Parts take rows in turn. */
struct Partials {
    int64_t slabs, rows, parts;
    Sums *sums;
};

template <class T>
PH_GLOBAL partials_kernel(PH_IN_PLACE ph_normalize_args args, const T *dy, Partials out) {
    int64_t width = out.parts * args.channels, slab = out.rows * args.channels;
    PH_FOR_EACH(i, out.slabs * width) {
        Sums sums = {0, 0};
        for (int64_t at = i % width; at < slab; at += width)
            sums.add(terms(args, dy, i / width * slab + at));
        out.sums[i] = sums;
    }
}

/* A warp's means over a group, of the partials if there are any and otherwise of the terms. */
template <class T>
__device__ Sums group_means(const ph_normalize_args &args, const T *dy, const Partials &partials,
                            int64_t group) {
    int64_t each = args.channels / args.groups,
            rows = partials.sums ? partials.parts : args.positions;
    Sums sums = {0, 0};
    for (int64_t i = lane_of_warp(); i < rows * each; i += WARP) {
        int64_t channel = group % args.groups * each + i % each;
        int64_t at = (group / args.groups * rows + i / each) * args.channels + channel;
        sums.add(partials.sums ? partials.sums[at] : terms(args, dy, at),
                 dy && args.scale ? ((const T *)args.scale)[channel] : 1);
    }
    double count = (double)(args.positions * each);
    return {args.centered ? warp_reduce(sums.first) / count : 0, warp_reduce(sums.second) / count};
}

template <class T> PH_GLOBAL moments_kernel(PH_IN_PLACE ph_normalize_args args, Partials partials) {
    PH_FOR_EACH_WARP(group, args.samples * args.groups) {
        Sums means = group_means<T>(args, nullptr, partials, group);
        if (lane_of_warp() > 0)
            continue;
        int64_t channel = group % args.groups * (args.channels / args.groups);
        ((T *)args.mean)[group] = (T)(pivot<T>(args, group / args.groups, channel) + means.first);
        ((T *)args.variance)[group] = (T)ph_f64_relu(means.second - means.first * means.first);
    }
}

template <class T> PH_GLOBAL output_kernel(PH_IN_PLACE ph_normalize_args args, int64_t count) {
    PH_FOR_EACH(at, count) {
        ((T *)args.y)[at] = PH_MATH(activate)(args.activation, Element<T>(args, at).z);
    }
}

static int64_t count_of(const ph_normalize_args &args) {
    return args.samples * args.positions * args.channels;
}

/* Whether a sample has enough positions for them to be summed before its groups are. */
static bool is_deep(const ph_normalize_args &args) {
    return args.positions >= WARP;
}

/* Enough parts to fill the GPU, but with several rows each. */
static Partials plan_partials(const Gpu &gpu, const ph_normalize_args &args) {
    int64_t slabs = is_deep(args) ? args.samples : 1, rows = args.samples * args.positions / slabs;
    int64_t wanted = ceil_div(4 * BLOCK * gpu.multiprocessors, slabs * args.channels);
    return {slabs, rows, least(wanted, ceil_div(rows, 16)), nullptr};
}

static int64_t size_of(const Partials &partials, const ph_normalize_args &args) {
    return partials.slabs * partials.parts * args.channels;
}

template <class T> static phot_status measure(Gpu &gpu, const ph_normalize_args &args) {
    Partials partials = plan_partials(gpu, args);
    int64_t count = is_deep(args) ? size_of(partials, args) : 0;
    Scratch<Sums> sums(gpu, count);
    if (!sums)
        return PHOT_ERROR_MEMORY;
    if (is_deep(args))
        partials.sums = sums;
    PH_TRY(launch(gpu, partials_kernel<T>, blocks_for(gpu, count), args, nullptr, partials));
    return launch(gpu, moments_kernel<T>, blocks_for(gpu, args.samples * args.groups, WARPS), args,
                  partials);
}

static phot_status normalize(ph_device *device, const ph_normalize_args *args) {
    Gpu &gpu = gpu_of(device);
    if (args->measure)
        PH_TRY(PH_FOR_FLOAT(args->dtype, measure)(gpu, *args));
    int64_t count = args->y ? count_of(*args) : 0;
    return launch(gpu, PH_FOR_FLOAT(args->dtype, output_kernel), blocks_for(gpu, count), *args,
                  count);
}

template <class T>
PH_GLOBAL parameters_kernel(PH_IN_PLACE ph_normalize_grad_args args, Partials partials) {
    PH_FOR_EACH_WARP(channel, args.forward.channels) {
        Sums sums = {0, 0};
        for (int64_t i = lane_of_warp(); i < partials.slabs * partials.parts; i += WARP)
            sums.add(partials.sums[i * args.forward.channels + channel]);
        sums = {warp_reduce(sums.first), warp_reduce(sums.second)};
        if (lane_of_warp() == 0 && args.dbias)
            ((T *)args.dbias)[channel] = (T)sums.first;
        if (lane_of_warp() == 0 && args.dscale)
            ((T *)args.dscale)[channel] = (T)sums.second;
    }
}

template <class T>
PH_GLOBAL means_kernel(PH_IN_PLACE ph_normalize_grad_args args, Partials partials, Sums *out) {
    PH_FOR_EACH_WARP(group, args.forward.samples * args.forward.groups) {
        Sums means = group_means(args.forward, (const T *)args.dy, partials, group);
        if (lane_of_warp() == 0)
            out[group] = means;
    }
}

/* With h the gradient for the unit u, x's is (h - mean(h) - u mean(h u)) / deviation. */
template <class T>
PH_GLOBAL input_kernel(PH_IN_PLACE ph_normalize_grad_args args, const Sums *means, int64_t count) {
    PH_FOR_EACH(at, count) {
        Element<T> element(args.forward, at);
        T h = element.pull(args.forward.activation, ((const T *)args.dy)[at]) * element.scale;
        if (!args.fixed_moments)
            h -= (T)means[element.group].first + element.unit * (T)means[element.group].second;
        ((T *)args.dx)[at] = h * element.inverse;
    }
}

template <class T> static phot_status backward(Gpu &gpu, const ph_normalize_grad_args &args) {
    const ph_normalize_args &layer = args.forward;
    bool parameters = args.dscale || args.dbias, through_moments = args.dx && !args.fixed_moments;
    int64_t groups = through_moments ? layer.samples * layer.groups : 0;
    Partials partials = plan_partials(gpu, layer);
    int64_t count =
        parameters || (through_moments && is_deep(layer)) ? size_of(partials, layer) : 0;
    Scratch<Sums> sums(gpu, count), means(gpu, groups);
    if (!sums || !means)
        return PHOT_ERROR_MEMORY;
    partials.sums = sums;
    PH_TRY(launch(gpu, partials_kernel<T>, blocks_for(gpu, count), layer, (const T *)args.dy,
                  partials));
    if (parameters)
        PH_TRY(launch(gpu, parameters_kernel<T>, blocks_for(gpu, layer.channels, WARPS), args,
                      partials));
    PH_TRY(launch(gpu, means_kernel<T>, blocks_for(gpu, groups, WARPS), args,
                  is_deep(layer) ? partials : Partials{}, means));
    int64_t elements = args.dx ? count_of(layer) : 0;
    return launch(gpu, input_kernel<T>, blocks_for(gpu, elements), args, means, elements);
}

static phot_status normalize_grad(ph_device *device, const ph_normalize_grad_args *args) {
    return PH_FOR_FLOAT(args->dtype, backward)(gpu_of(device), *args);
}

const ph_norm_kernels norm_kernels = {.normalize = normalize, .normalize_grad = normalize_grad};

} // namespace ph
