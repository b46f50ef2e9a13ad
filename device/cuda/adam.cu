/* The check that gates an update, and Adam. Each is one launch unless there are many leaves. */
#include "device/cuda/leaves.cuh"
#include "device/cuda/rows.cuh"

namespace ph {

template <class T>
PH_GLOBAL finite_kernel(PH_IN_PLACE Leaves<const void *> spans, bool *finite, bool accumulate,
                        Signals *signals) {
    volatile bool &saw_non_finite = signals->saw_non_finite;
    bool mine = true;
    spans.for_each(
        [&](const void *data, int64_t i) { mine &= PH_MATH(is_finite)(((const T *)data)[i]); });
    if (!mine)
        saw_non_finite = true;
    if (finishes_last(signals) && threadIdx.x == 0) {
        *finite = (!accumulate || *finite) && !saw_non_finite && !signals->faulted;
        saw_non_finite = false;
    }
}

phot_status all_finite(ph_device *device, const ph_all_finite_args *args) {
    Gpu &gpu = gpu_of(device);
    bool accumulate = args->accumulate;
    return launch_leaves<const void *>(
        args->span_count,
        [&](int64_t i, auto &spans) {
            spans.add(args->spans[i].data, args->spans[i].count);
            return PHOT_OK;
        },
        [&](auto &spans, bool) {
            phot_status status = launch(gpu, PH_FOR_FLOAT(args->dtype, finite_kernel), spans.blocks,
                                        spans, args->finite, accumulate, gpu.signals);
            accumulate = true;
            return status;
        });
}

struct AdamLeaf {
    void *param, *mean, *variance;
    const void *gradient;
    Picks picks; /* whose `rows` is NULL if the gradient is dense */
    int64_t width;
};

/* An item is an element of the parameter, or for a lazy update one of the gradient's. */
template <class T, class Factors>
__device__ void update_item(const Factors &factors, const AdamLeaf &leaf, int64_t at, bool lazy) {
    const T *gradient = (const T *)leaf.gradient;
    T g;
    if (leaf.picks.rows) {
        int64_t row = at / leaf.width, column = at % leaf.width;
        if (lazy) {
            if (!is_first_pick(leaf.picks, row))
                return;
            row = leaf.picks.rows[row];
            at = row * leaf.width + column;
        }
        g = add_picked<T>(leaf.picks, row, gradient + column, leaf.width, 0);
    } else {
        g = gradient[at];
    }
    T param = ((T *)leaf.param)[at], mean = ((T *)leaf.mean)[at];
    T variance = ((T *)leaf.variance)[at];
    PH_MATH(adam_update)(&factors, g, &param, &mean, &variance);
    ((T *)leaf.param)[at] = param;
    ((T *)leaf.mean)[at] = mean;
    ((T *)leaf.variance)[at] = variance;
}

/* Every block reads the step count, so only the last block of the last launch advances it. */
template <class T>
PH_GLOBAL adam_kernel(PH_IN_PLACE Leaves<AdamLeaf> leaves, PH_IN_PLACE ph_adam_args args, bool last,
                      Signals *signals) {
    __shared__ ph_adam_rates rates;
    if (args.gate && !*args.gate)
        return;
    if (threadIdx.x == 0)
        rates = ph_adam_rates_at(&args, *args.step + 1);
    __syncthreads();
    auto factors = PH_MATH(adam_factors_of)(&rates);
    leaves.for_each(
        [&](const AdamLeaf &leaf, int64_t at) { update_item<T>(factors, leaf, at, args.lazy); });
    if (last && finishes_last(signals) && threadIdx.x == 0)
        ++*args.step;
}

phot_status adam(ph_device *device, const ph_adam_args *args) {
    Gpu &gpu = gpu_of(device);
    int64_t needed = 0;
    for (int64_t i = 0; i < args->leaf_count; i++)
        needed += args->leaves[i].rows ? pick_space(args->leaves[i].row_count) : 0;
    Scratch<Pick> scratch(gpu, needed);
    Pick *space = scratch;
    if (!space)
        return PHOT_ERROR_MEMORY;
    ph_adam_args shared = *args;
    shared.leaves = nullptr; /* the host's address would make equal steps differ */
    phot_status status = launch_leaves<AdamLeaf>(
        args->leaf_count,
        [&](int64_t i, auto &leaves) {
            const ph_adam_leaf &from = args->leaves[i];
            AdamLeaf leaf = {from.param, from.mean, from.variance, from.gradient, {}, from.width};
            if (from.rows) {
                PH_TRY(sort_picks(gpu, from.rows, from.row_count, space, &leaf.picks));
                space += pick_space(from.row_count);
            }
            leaves.add(leaf, from.rows && args->lazy ? from.row_count * from.width : from.count);
            return PHOT_OK;
        },
        [&](auto &leaves, bool last) {
            return launch(gpu, PH_FOR_FLOAT(args->dtype, adam_kernel), leaves.blocks, leaves,
                          shared, last, gpu.signals);
        });
    return status == PHOT_OK ? flush(gpu) : status;
}

} // namespace ph
