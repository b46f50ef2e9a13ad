/* Pooling and its transpose, with the channels in the lanes. */
#include "device/cpu/simd/simd.h"
#include "device/spatial.h"

typedef ph_pool_args ph_unpool_args;
typedef __typeof__(((ph_ints){0})[0]) winner;

enum { LAST = PH_WINDOW_AXES - 1 };

typedef struct pooling {
    const ph_pool_args *args;
    ph_taps *taps[PH_WINDOW_AXES]; /* of each window along each spatial axis */
    int64_t pixels, windows;       /* in one sample */
} pooling;

/* Goes through the windows in order. */
typedef struct cursor {
    int64_t at[PH_WINDOW_AXES];
    int64_t first; /* the pixel of the window's first tap, within its sample */
    /* The taps' pixels from that one. Most windows are shaped as the last was, and reuse them. */
    int64_t *offsets, count, shape[PH_WINDOW_AXES];
} cursor;

static cursor cursor_at(const pooling *p, int64_t window, const ph_task *task) {
    cursor c = {.offsets = task->worker->scratch.data};
    for (int axis = LAST; axis >= 0; axis--) {
        c.at[axis] = window % p->args->windows.axes[axis].count;
        window /= p->args->windows.axes[axis].count;
    }
    return c;
}

static void list_taps(const ph_slide *axes, const int64_t *shape, int64_t *offsets) {
    for (int64_t d = 0; d < shape[1]; d++)
        for (int64_t h = 0; h < shape[2]; h++) {
            int64_t line = d * axes[1].dilation * axes[2].length + h * axes[2].dilation;
            for (int64_t w = 0; w < shape[3]; w++)
                *offsets++ = line * axes[3].length + w * axes[3].dilation;
        }
}

PH_INLINE void find_taps(const pooling *p, cursor *c) {
    const ph_slide *axes = p->args->windows.axes;
    const ph_taps *d = p->taps[1] + c->at[1], *h = p->taps[2] + c->at[2];
    const ph_taps *w = p->taps[3] + c->at[3];
    c->first = (d->first * axes[2].length + h->first) * axes[3].length + w->first;
    if (d->count == c->shape[1] && h->count == c->shape[2] && w->count == c->shape[3])
        return;
    int64_t shape[] = {1, d->count, h->count, w->count};
    memcpy(c->shape, shape, sizeof shape);
    c->count = d->count * h->count * w->count;
    list_taps(axes, shape, c->offsets);
}

PH_INLINE void advance(const pooling *p, cursor *c) {
    PH_UNROLL
    for (int axis = LAST; axis >= 0; axis--) {
        if (++c->at[axis] < p->args->windows.axes[axis].count)
            return;
        c->at[axis] = 0;
    }
}

/* The window's first tap. */
PH_INLINE ph_real *corner_of(const pooling *p, const cursor *c) {
    return (ph_real *)p->args->image +
           (c->at[0] * p->pixels + c->first) * p->args->windows.channels;
}

PH_INLINE ph_real divisor_of(const pooling *p, const cursor *c) {
    return (ph_real)ph_pool_divisor(p->args->kind, p->taps[1] + c->at[1], p->taps[2] + c->at[2],
                                    p->taps[3] + c->at[3]);
}

/* Sets up to a vector of channels' maxima and, if there is a place for them, their winners. */
PH_INLINE void take_maxima(const cursor *c, const ph_real *corner, int64_t channels, int64_t left,
                           ph_real *pooled, ph_real *winners) {
    const ph_vec infinity = ph_vec_constant(INFINITY);
    ph_vec best = ph_vec_load_upto(corner, left), won = ph_vec_splat(0);
    for (int64_t i = 1; i < c->count; i++) {
        ph_vec x = ph_vec_load_upto(corner + c->offsets[i] * channels, left);
        /* A NaN in x fails this test, and one in `best` is an infinity to it. */
        ph_mask stays = ph_vec_less_equal(x, ph_vec_at_most(infinity, best));
        won = ph_vec_where(stays, won, (ph_vec)((ph_ints){0} + (winner)c->offsets[i]));
        best = ph_vec_where(stays, best, x);
    }
    ph_vec_store_upto(pooled, left, best);
    if (winners)
        ph_vec_store_upto(winners, left, (ph_vec)((ph_ints)won + (winner)c->first));
}

static void max_share(const void *job, const ph_task *task) {
    const pooling *p = job;
    const int64_t channels = p->args->windows.channels, batch = p->args->windows.axes[0].count;
    const ph_real *image_end = (const ph_real *)p->args->image + batch * p->pixels * channels;
    ph_real *pooled = p->args->pooled, *winners = p->args->winners;
    ph_range share = ph_share(task, batch * p->windows, 1);
    cursor c = cursor_at(p, share.begin, task);
    for (int64_t window = share.begin; window < share.end; window++, advance(p, &c)) {
        find_taps(p, &c);
        const ph_real *corner = corner_of(p, &c);
        /* A vector may overrun the channels into results that this task will write later. */
        int64_t room = ph_min((share.end - window) * channels,
                              image_end - corner - c.offsets[c.count - 1] * channels);
        for (int64_t at = 0, to = window * channels; at < channels;
             at += PH_LANES, to += PH_LANES) {
            ph_real *won = winners ? winners + to : NULL;
            if (room - at >= PH_LANES)
                take_maxima(&c, corner + at, channels, PH_LANES, pooled + to, won);
            else
                take_maxima(&c, corner + at, channels, channels - at, pooled + to, won);
        }
    }
}

/* Pairwise, so that a large window's error does not grow with its size. */
static ph_vec sum_taps(const ph_real *corner, const int64_t *offsets, int64_t count,
                       int64_t channels, int64_t left) {
    if (count > 128)
        return sum_taps(corner, offsets, count / 2, channels, left) +
               sum_taps(corner, offsets + count / 2, count - count / 2, channels, left);
    ph_vec sum = ph_vec_splat(0);
    for (int64_t i = 0; i < count; i++)
        sum += ph_vec_load_upto(corner + offsets[i] * channels, left);
    return sum;
}

static void mean_share(const void *job, const ph_task *task) {
    const pooling *p = job;
    const int64_t channels = p->args->windows.channels;
    ph_real *pooled = p->args->pooled;
    ph_range share = ph_share(task, p->args->windows.axes[0].count * p->windows, 1);
    cursor c = cursor_at(p, share.begin, task);
    for (int64_t window = share.begin; window < share.end; window++, advance(p, &c)) {
        find_taps(p, &c);
        for (int64_t at = 0, left = channels; left > 0; at += PH_LANES, left -= PH_LANES)
            ph_vec_store_upto(pooled + window * channels + at, left,
                              sum_taps(corner_of(p, &c) + at, c.offsets, c.count, channels, left) /
                                  divisor_of(p, &c));
    }
}

static void spread_to_winners(const pooling *p, int64_t sample, ph_real *image) {
    const int64_t channels = p->args->windows.channels, first = sample * p->windows * channels;
    const ph_real *pooled = (const ph_real *)p->args->pooled + first;
    const winner *winners = (const winner *)p->args->winners + first;
    for (int64_t i = 0; i < p->windows; i++, pooled += channels, winners += channels)
        for (int64_t channel = 0; channel < channels; channel++)
            image[winners[channel] * channels + channel] += pooled[channel];
}

static void spread_evenly(const pooling *p, int64_t sample, const ph_task *task) {
    const int64_t channels = p->args->windows.channels;
    const ph_real *pooled = (const ph_real *)p->args->pooled + sample * p->windows * channels;
    cursor c = cursor_at(p, sample * p->windows, task);
    for (int64_t window = 0; window < p->windows; window++, pooled += channels, advance(p, &c)) {
        find_taps(p, &c);
        for (int64_t at = 0, left = channels; left > 0; at += PH_LANES, left -= PH_LANES) {
            ph_vec each = ph_vec_load_upto(pooled + at, left) / divisor_of(p, &c);
            for (int64_t i = 0; i < c.count; i++) {
                ph_real *to = corner_of(p, &c) + c.offsets[i] * channels + at;
                ph_vec_store_upto(to, left, ph_vec_load_upto(to, left) + each);
            }
        }
    }
}

/* Windows may overlap, so a task takes whole samples. */
static void unpool_share(const void *job, const ph_task *task) {
    const pooling *p = job;
    int64_t elements = p->pixels * p->args->windows.channels;
    ph_range share = ph_share(task, p->args->windows.axes[0].count, 1);
    for (int64_t sample = share.begin; sample < share.end; sample++) {
        ph_real *image = (ph_real *)p->args->image + sample * elements;
        memset(image, 0, (size_t)elements * sizeof(ph_real));
        if (p->args->kind == PH_POOL_MAX)
            spread_to_winners(p, sample, image);
        else
            spread_evenly(p, sample, task);
    }
}

static phot_status run(ph_cpu *cpu, const ph_pool_args *args, ph_task_function *share) {
    const ph_slide *axes = args->windows.axes;
    pooling p = {.args = args, .pixels = 1, .windows = 1};
    ph_taps *table =
        ph_shared_scratch(cpu, axes[1].count + axes[2].count + axes[3].count, sizeof *table);
    int64_t most_taps = 1;
    for (int axis = 1; table && axis < PH_WINDOW_AXES; axis++) {
        int64_t most = 0;
        p.taps[axis] = table;
        for (int64_t i = 0; i < axes[axis].count; i++, table++) {
            *table = ph_taps_of(&axes[axis], i);
            most = ph_max(most, table->count);
        }
        most_taps *= most;
        p.pixels *= axes[axis].length;
        p.windows *= axes[axis].count;
    }
    if (!table || !ph_reserve_worker_scratch(cpu, most_taps, sizeof(int64_t)))
        return PHOT_ERROR_MEMORY;
    double loads = (double)(axes[0].count * p.windows) * (double)(most_taps + 2) *
                   (double)ph_divide_up(args->windows.channels, PH_LANES);
    ph_parallel(cpu, ph_task_count(cpu, loads), share, &p);
    return PHOT_OK;
}

PH_KERNEL(pool) {
    return run(cpu, args, args->kind == PH_POOL_MAX ? max_share : mean_share);
}

PH_KERNEL(unpool) {
    return run(cpu, args, unpool_share);
}
