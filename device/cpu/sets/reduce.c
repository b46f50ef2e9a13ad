/* Sums, maxima and minima of floats. */
#include "device/cpu/sets/rows.h"

/* A strip is this many vectors side by side. Longer than a leaf, its halves are reduced apart. */
enum { VECTORS = 4, STRIP = VECTORS * PH_LANES, LEAF = 64 };

typedef struct strip {
    ph_vec vectors[VECTORS];
} strip;

PH_INLINE ph_vec combine(ph_reducer reducer, ph_vec a, ph_vec b) {
    if (reducer == PH_SUM)
        return a + b;
    if (reducer == PH_MAX)
        return ph_vec_maximum(a, b);
    return ph_vec_minimum(a, b);
}

PH_INLINE ph_vec neutral(ph_reducer reducer) {
    return ph_vec_constant(reducer == PH_SUM ? 0 : reducer == PH_MAX ? -INFINITY : INFINITY);
}

PH_INLINE void reduce_leaf(ph_reducer reducer, const ph_real *in, int64_t rows, int64_t columns,
                           int64_t stride, strip *out) {
    ph_vec none = neutral(reducer);
    strip total = {{none, none, none, none}};
    for (int64_t row = 0; row < rows; row++) {
        PH_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            int64_t left = columns - v * PH_LANES;
            if (left <= 0)
                break;
            const ph_real *from = in + row * stride + v * PH_LANES;
            ph_vec x = left >= PH_LANES ? ph_vec_load(from) : ph_vec_load_part(from, left, none);
            total.vectors[v] = combine(reducer, total.vectors[v], x);
        }
    }
    PH_UNROLL
    for (int v = 0; v < VECTORS; v++)
        out->vectors[v] = total.vectors[v];
}

static void merge(ph_reducer reducer, strip *total, const strip *other) {
    for (int v = 0; v < VECTORS; v++)
        total->vectors[v] = combine(reducer, total->vectors[v], other->vectors[v]);
}

static void reduce_strip(ph_reducer reducer, const ph_real *in, int64_t rows, int64_t columns,
                         int64_t stride, strip *out) {
    if (rows > LEAF) {
        strip second;
        reduce_strip(reducer, in, rows / 2, columns, stride, out);
        reduce_strip(reducer, in + rows / 2 * stride, rows - rows / 2, columns, stride, &second);
        merge(reducer, out, &second);
    } else if (reducer == PH_SUM && columns == STRIP) {
        reduce_leaf(PH_SUM, in, rows, STRIP, stride, out);
    } else if (reducer == PH_SUM && columns == PH_LANES) {
        reduce_leaf(PH_SUM, in, rows, PH_LANES, stride, out);
    } else if (reducer == PH_SUM) {
        reduce_leaf(PH_SUM, in, rows, columns, stride, out);
    } else {
        reduce_leaf(reducer, in, rows, columns, stride, out);
    }
}

/* A dense run is reduced as rows of one strip each, and then across the strip. */
PH_INLINE ph_real reduce_run(ph_reducer reducer, const ph_real *in, int64_t length) {
    ph_vec total = neutral(reducer);
    int64_t done = 0;
    if (length / STRIP >= 4) {
        strip whole;
        reduce_strip(reducer, in, length / STRIP, STRIP, STRIP, &whole);
        total = combine(reducer, combine(reducer, whole.vectors[0], whole.vectors[1]),
                        combine(reducer, whole.vectors[2], whole.vectors[3]));
        done = length - length % STRIP;
    }
    for (; done + PH_LANES <= length; done += PH_LANES)
        total = combine(reducer, total, ph_vec_load(in + done));
    if (done < length)
        total =
            combine(reducer, total, ph_vec_load_part(in + done, length - done, neutral(reducer)));
    return reducer == PH_SUM   ? ph_vec_sum(total)
           : reducer == PH_MAX ? ph_vec_fold(total, ph_vec_maximum)
                               : ph_vec_fold(total, ph_vec_minimum);
}

static void reduce_rows(ph_reducer reducer, int64_t rows, int64_t columns, int64_t stride,
                        const ph_real *in, ph_real *out) {
    if (columns == 1 && stride == 1) {
        *out = reduce_run(reducer, in, rows);
        return;
    }
    for (int64_t column = 0; column < columns; column += STRIP) {
        int64_t width = ph_min(STRIP, columns - column);
        strip total;
        reduce_strip(reducer, in + column, rows, width, stride, &total);
        for (int64_t v = 0; v * PH_LANES < width; v++)
            ph_vec_store_upto(out + column + v * PH_LANES, width - v * PH_LANES, total.vectors[v]);
    }
}

void ph_sum_rows(int64_t rows, int64_t columns, int64_t stride, const ph_real *in, ph_real *out) {
    reduce_rows(PH_SUM, rows, columns, stride, in, out);
}

static void reduce_share(const void *job, const ph_task *task) {
    const ph_reduce_args *args = job;
    ph_lanes lanes = args->lanes;
    ph_range outers = {0, lanes.outer}, columns = {0, lanes.inner};
    if (lanes.outer >= task->count)
        outers = ph_share(task, lanes.outer, 1);
    else
        columns = ph_share(task, lanes.inner, STRIP);
    for (int64_t outer = outers.begin; outer < outers.end; outer++) {
        int64_t first = outer * lanes.length * lanes.inner + columns.begin;
        reduce_rows(args->reducer, lanes.length, columns.end - columns.begin, lanes.inner,
                    (const ph_real *)args->in + first,
                    (ph_real *)args->out + outer * lanes.inner + columns.begin);
    }
}

PH_KERNEL(reduce) {
    ph_lanes lanes = args->lanes;
    int64_t lane_count = lanes.outer * lanes.inner;
    if (lane_count == 0)
        return PHOT_OK;
    if (lanes.length == 0) {
        memset(args->out, 0, (size_t)lane_count * sizeof(ph_real));
        return PHOT_OK;
    }
    int64_t most = ph_max(lanes.outer, ph_divide_up(lanes.inner, STRIP));
    double nanoseconds = 0.05 * (double)lane_count * (double)lanes.length;
    ph_parallel(cpu, ph_min(most, ph_task_count(cpu, nanoseconds)), reduce_share, args);
    return PHOT_OK;
}
