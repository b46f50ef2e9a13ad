/* Recurrence and attention: cuBLAS does the products, and these kernels what lies between them. */
#include "device/cuda/threads.cuh"
#include "device/sequence.h"

#define T float
#define F(name) ph_f32_##name
#define SMALLEST FLT_MIN
#include "device/sequence_formulas.h"

#define T double
#define F(name) ph_f64_##name
#define SMALLEST DBL_MIN
#include "device/sequence_formulas.h"

namespace ph {

template <class T> struct UnitOf { using Type = ph_f32_unit; };
template <> struct UnitOf<double> { using Type = ph_f64_unit; };

/* A `from` of NULL gives zeros. */
template <class T>
PH_GLOBAL move_rows(T *to, int64_t to_stride, const T *from, int64_t from_stride, int64_t rows,
                    int64_t width) {
    PH_FOR_EACH(i, rows * width) {
        int64_t row = i / width, column = i % width;
        to[row * to_stride + column] = from ? from[row * from_stride + column] : 0;
    }
}

/* One thread's unit of one sample, at one step. */
struct Place {
    const ph_recur_args &args;
    int64_t sample, step, unit;

    /* Its first element in row `row` of an array [rows, count, width]. */
    __device__ int64_t at(int64_t row, int64_t count) const {
        return row * count * args.width + unit;
    }
    __device__ int64_t by_step(int64_t count) const {
        return at(sample * args.steps + step, count);
    }
    __device__ int64_t in_stash() const {
        return at(step * args.batch + sample, ph_cell_stashed(args.cell));
    }
    __device__ int64_t in_out() const {
        return at(sample * ph_recur_slots(&args) + step, 1);
    }

    template <class T> __device__ void load(T *to, int64_t count, const T *from) const {
        for (int64_t i = 0; i < count; i++)
            to[i] = from[i * args.width];
    }
    template <class T> __device__ void store(const T *from, int64_t count, T *to) const {
        for (int64_t i = 0; i < count; i++)
            to[i * args.width] = from[i];
    }
};

template <class T>
PH_GLOBAL step_kernel(PH_IN_PLACE ph_recur_args args, int64_t step, const T *hidden, T *carries) {
    int64_t gates = ph_cell_gates(args.cell), carried = ph_cell_carried(args.cell);
    PH_FOR_EACH(i, args.batch * args.width) {
        Place p = {args, i / args.width, step, i % args.width};
        T *carry = carries + p.at(p.sample, carried);
        bool live = ph_recur_is_live(&args, p.sample, step);
        if (args.previous)
            ((T *)args.previous)[p.by_step(1)] = *carry;
        if (live) {
            typename UnitOf<T>::Type unit = {};
            p.load(unit.input, gates, (const T *)args.input + p.by_step(gates));
            p.load(unit.hidden, gates, hidden + p.at(p.sample, gates));
            p.load(unit.carry, carried, carry);
            for (int64_t gate = 0; args.bias && gate < gates; gate++)
                unit.hidden[gate] += ((const T *)args.bias)[p.at(gate, 1)];
            PH_MATH(cell_step)(&unit, args.cell);
            p.store(unit.carry, carried, carry);
            if (args.stash)
                p.store(unit.stash, ph_cell_stashed(args.cell), (T *)args.stash + p.in_stash());
        }
        if (args.sequence)
            ((T *)args.out)[p.in_out()] = live ? *carry : 0;
    }
}

/* `dinitial` holds the gradient of the carry all along. */
template <class T> PH_GLOBAL step_back_kernel(PH_IN_PLACE ph_recur_grad_args grad, int64_t step) {
    const ph_recur_args &args = grad.forward;
    int64_t gates = ph_cell_gates(args.cell), carried = ph_cell_carried(args.cell);
    PH_FOR_EACH(i, args.batch * args.width) {
        Place p = {args, i / args.width, step, i % args.width};
        typename UnitOf<T>::Type unit = {};
        if (ph_recur_is_live(&args, p.sample, step)) {
            T *carry = (T *)grad.dinitial + p.at(p.sample, carried);
            p.load(unit.stash, ph_cell_stashed(args.cell), (const T *)args.stash + p.in_stash());
            p.load(unit.carry, carried, carry);
            if (args.sequence)
                unit.carry[0] += ((const T *)grad.dout)[p.in_out()];
            PH_MATH(cell_step_grad)(&unit, args.cell, ((const T *)args.previous)[p.by_step(1)]);
            p.store(unit.carry, carried, carry);
        }
        p.store(unit.input, gates, (T *)grad.dinput + p.by_step(gates));
        p.store(unit.hidden, gates, (T *)grad.dhidden + p.by_step(gates));
    }
}

static int64_t step_at(const ph_recur_args &args, int64_t turn) {
    return args.reverse ? args.steps - 1 - turn : turn;
}

template <class T> static phot_status recur_as(Gpu &gpu, const ph_recur_args &args) {
    int64_t batch = args.batch, width = args.width, columns = ph_cell_gates(args.cell) * width;
    int64_t size = ph_cell_carried(args.cell) * width, blocks = blocks_for(gpu, batch * width);
    Scratch<T> carries(gpu, batch * size), hidden(gpu, batch * columns);
    if (!carries || !hidden)
        return PHOT_ERROR_MEMORY;
    Product product = {{args.dtype,
                        1,
                        batch,
                        columns,
                        width,
                        {carries, 0, size, false},
                        {args.weight, 0, columns, false},
                        hidden}};
    PH_TRY(launch(gpu, move_rows<T>, blocks, carries, size, (const T *)args.initial, size, batch,
                  size));
    for (int64_t turn = 0; turn < args.steps; turn++) {
        PH_TRY(multiply(gpu, product));
        PH_TRY(launch(gpu, step_kernel<T>, blocks, args, step_at(args, turn), hidden, carries));
    }
    if (!args.carry)
        return PHOT_OK;
    int64_t stride = ph_recur_slots(&args) * width;
    return launch(gpu, move_rows<T>, blocks, (T *)args.out + stride - size, stride, carries, size,
                  batch, size);
}

template <class T> static phot_status recur_grad_as(Gpu &gpu, const ph_recur_grad_args &grad) {
    const ph_recur_args &args = grad.forward;
    int64_t batch = args.batch, width = args.width, columns = ph_cell_gates(args.cell) * width;
    int64_t size = ph_cell_carried(args.cell) * width, blocks = blocks_for(gpu, batch * width);
    int64_t stride = ph_recur_slots(&args) * width;
    const T *dfinal = args.carry ? (const T *)grad.dout + stride - size : nullptr;
    PH_TRY(
        launch(gpu, move_rows<T>, blocks, (T *)grad.dinitial, size, dfinal, stride, batch, size));
    for (int64_t turn = args.steps - 1; turn >= 0; turn--) {
        int64_t step = step_at(args, turn);
        ph_matrices dhidden = {(T *)grad.dhidden + step * columns, 0, args.steps * columns, false};
        Product product = {{args.dtype,
                            1,
                            batch,
                            width,
                            columns,
                            dhidden,
                            {args.weight, 0, columns, true},
                            grad.dinitial}};
        product.out_leading = size;
        product.beta = 1;
        PH_TRY(launch(gpu, step_back_kernel<T>, blocks, grad, step));
        PH_TRY(multiply(gpu, product));
    }
    return PHOT_OK;
}

/* Attention takes one head of every sample at a time, and as many queries as this allows. */
constexpr int64_t MOST_SCORES = 1 << 23;

/* Its scores are [batch, queries, keys], in scratch. */
struct Band {
    int64_t head, first, queries;
};

/* A warp turns a row of scores into weights and, going back, the weights' gradient into theirs. */
template <class T>
PH_GLOBAL softmax_kernel(PH_IN_PLACE ph_attend_args args, Band band, T *scores, T *gradients) {
    const int64_t *strides = args.mask_strides;
    PH_FOR_EACH_WARP(row, args.batch * band.queries) {
        int64_t query = band.first + row % band.queries;
        int64_t mask =
            row / band.queries * strides[0] + band.head * strides[1] + query * strides[2];
        T *weights = scores + row * args.keys, top = -INFINITY, total = 0, mean = 0;
        for (int64_t key = lane_of_warp(); key < args.keys; key += WARP) {
            if (args.mask)
                weights[key] += ((const T *)args.mask)[mask + key * strides[3]];
            if (args.causal && key > query)
                weights[key] = -INFINITY;
            top = Largest()(top, weights[key]);
        }
        top = PH_MATH(attention_shift)(warp_reduce(top, Largest()));
        for (int64_t key = lane_of_warp(); key < args.keys; key += WARP)
            total += weights[key] = PH_MATH(softmax_weight)(weights[key], top);
        T share = PH_MATH(attention_share)(warp_reduce(total));
        for (int64_t key = lane_of_warp(); key < args.keys; key += WARP)
            weights[key] *= share;
        if (!gradients)
            continue;
        T *dweights = gradients + row * args.keys;
        for (int64_t key = lane_of_warp(); key < args.keys; key += WARP)
            mean += weights[key] * dweights[key];
        mean = warp_reduce(mean);
        for (int64_t key = lane_of_warp(); key < args.keys; key += WARP)
            dweights[key] = weights[key] * (dweights[key] - mean);
    }
}

/* A band's parts of the arrays, as stacks of matrices, and the products between them. */
template <class T> struct Stacks {
    Gpu &gpu;
    const ph_attend_args &args;
    Band band;

    ph_matrices by_query(const void *data, int64_t stride) const {
        return {(const T *)data + band.first * stride + band.head * args.width,
                args.queries * stride, stride, false};
    }
    ph_matrices part(const void *const *arrays, int which) const {
        int64_t stride = args.strides[which];
        if (which == PH_QUERY)
            return by_query(arrays[which], stride);
        return {(const T *)arrays[which] + band.head * args.width, args.keys * stride, stride,
                false};
    }
    ph_matrices like_out(const void *data) const {
        return by_query(data, args.heads * args.width);
    }
    ph_matrices scores(const T *data) const {
        return {data, band.queries * args.keys, args.keys, false};
    }

    phot_status product(ph_matrices out, int64_t m, int64_t n, int64_t k, ph_matrices a,
                        ph_matrices b, double alpha, double beta) const {
        return multiply(gpu, {{args.dtype, args.batch, m, n, k, a, b, const_cast<void *>(out.data)},
                              out.leading,
                              out.stride,
                              alpha,
                              beta});
    }
    phot_status make_scores(T *out, ph_matrices queries, ph_matrices keys, double scale) const {
        keys.transposed = true;
        return product(scores(out), band.queries, args.keys, args.width, queries, keys, scale, 0);
    }
    phot_status sum_over_keys(ph_matrices out, const T *in, ph_matrices keys, double scale) const {
        return product(out, band.queries, args.width, args.keys, scores(in), keys, scale, 0);
    }
    phot_status sum_over_queries(ph_matrices out, const T *in, ph_matrices queries,
                                 double scale) const {
        ph_matrices turned = scores(in);
        turned.transposed = true;
        return product(out, args.keys, args.width, band.queries, turned, queries, scale,
                       band.first > 0);
    }
    phot_status weigh_keys(T *weights, T *dweights) const {
        PH_TRY(make_scores(weights, part(args.in, PH_QUERY), part(args.in, PH_KEY), args.scale));
        return launch(gpu, softmax_kernel<T>, blocks_for(gpu, args.batch * band.queries, WARPS),
                      args, band, weights, dweights);
    }
};

/* Calls visit(stacks, scores, more_scores) for each band; the last is NULL unless `backward`. */
template <class T, class Visit>
static phot_status for_each_band(Gpu &gpu, const ph_attend_args &args, bool backward, Visit visit) {
    int64_t most = least(ceil_div(MOST_SCORES, args.batch * args.keys), args.queries);
    int64_t size = args.batch * most * args.keys;
    Scratch<T> scores(gpu, backward ? 2 * size : size);
    if (!scores)
        return PHOT_ERROR_MEMORY;
    for (int64_t head = 0; head < args.heads; head++) {
        for (int64_t first = 0; first < args.queries; first += most) {
            Stacks<T> stacks = {gpu, args, {head, first, least(most, args.queries - first)}};
            PH_TRY(visit(stacks, scores, backward ? scores + size : nullptr));
        }
    }
    return PHOT_OK;
}

template <class T> static phot_status attend_as(Gpu &gpu, const ph_attend_args &args) {
    return for_each_band<T>(gpu, args, false, [&](const Stacks<T> &s, T *weights, T *) {
        PH_TRY(s.weigh_keys(weights, nullptr));
        return s.sum_over_keys(s.like_out(args.out), weights, s.part(args.in, PH_VALUE), 1);
    });
}

template <class T> static phot_status attend_grad_as(Gpu &gpu, const ph_attend_grad_args &grad) {
    const ph_attend_args &args = grad.forward;
    return for_each_band<T>(gpu, args, true, [&](const Stacks<T> &s, T *weights, T *dweights) {
        PH_TRY(s.make_scores(dweights, s.like_out(grad.dout), s.part(args.in, PH_VALUE), 1));
        PH_TRY(s.weigh_keys(weights, dweights));
        PH_TRY(s.sum_over_queries(s.part(grad.din, PH_VALUE), weights, s.like_out(grad.dout), 1));
        PH_TRY(s.sum_over_queries(s.part(grad.din, PH_KEY), dweights, s.part(args.in, PH_QUERY),
                                  args.scale));
        return s.sum_over_keys(s.part(grad.din, PH_QUERY), dweights, s.part(args.in, PH_KEY),
                               args.scale);
    });
}

#define ENTRY(name)                                                         \
    .name = [](ph_device *device, const ph_##name##_args *args) {           \
        return PH_FOR_FLOAT(args->dtype, name##_as)(gpu_of(device), *args); \
    }

const ph_sequence_kernels sequence_kernels = {ENTRY(recur), ENTRY(recur_grad), ENTRY(attend),
                                              ENTRY(attend_grad)};

} // namespace ph
