/*
 * Batch, group and instance norm. Each direction reads a sample twice: for two sums over the
 * positions of each channel, and then to write its result, with coefficients made from those sums.
 */
#include "device/cpu/sets/norm.h"

enum { STRIP_ROWS = 32 };

/*
 * The rows of coefficients. With d = x - CENTER, the activation's input is GAIN d + bias, and x's
 * gradient is GAIN t + SLOPE d + OFFSET, where t is the gradient for that input.
 */
enum { CENTER, GAIN, SLOPE, OFFSET };

typedef struct sample {
    const ph_norm_share *share;
    int64_t start; /* of its elements */
    ph_real *mean, *variance;
} sample;

/* One vector of channels over a few positions, so that its coefficients stay in registers. */
typedef struct strip {
    const ph_norm_share *share;
    int64_t begin, end, stride; /* in elements */
    int64_t channel, first;     /* `first` is that channel at the sample's first position */
    double *sums;
} strip;

PH_INLINE ph_vec coefficient(const strip *s, int row) {
    return ph_vec_load(s->share->spare + row * s->share->width + s->channel);
}

typedef void strip_function(phot_activation activation, const strip *s, int64_t left);

PH_INLINE void for_each_strip(phot_activation activation, strip_function *function,
                              const sample *self, const ph_task *task) {
    const ph_norm_share *share = self->share;
    int64_t channels = share->args->channels;
    ph_range rows = ph_share(task, share->args->positions, 1);
    for (int64_t row = rows.begin; row < rows.end; row += STRIP_ROWS) {
        int64_t end = self->start + ph_min(row + STRIP_ROWS, rows.end) * channels;
        for (int64_t c = 0; c < channels; c += PH_LANES) {
            const strip s = {share,
                             self->start + row * channels + c,
                             end,
                             channels,
                             c,
                             self->start + c,
                             share->sums + 2 * task->index * share->width + c};
            if (channels - c >= PH_LANES)
                function(activation, &s, PH_LANES);
            else
                function(activation, &s, channels - c);
        }
    }
}

/*
 * The sums of x - p and its square, where p is x at the sample's first position. The short sums
 * are about the strip's own first x, so a large mean or an outlier costs few digits.
 */
PH_INLINE void sum_strip(phot_activation activation, const strip *s, int64_t left) {
    (void)activation;
    const ph_real *x = s->share->args->x;
    ph_vec near = ph_vec_load_upto(x + s->begin, left), sum = ph_vec_splat(0), squares = sum;
    int rows = 0;
    for (int64_t at = s->begin; at < s->end; at += s->stride, rows++) {
        ph_vec d = ph_vec_load_upto(x + at, left) - near;
        sum += d;
        squares = ph_vec_fma(d, d, squares);
    }
    ph_vec far = ph_vec_load_upto(x + s->first, left);
    double *restrict sums = s->sums, *restrict squared = s->sums + s->share->width;
    for (int lane = 0; lane < PH_LANES; lane++) {
        double shift = (double)near[lane] - far[lane], shifted = sum[lane] + rows * shift;
        sums[lane] += shifted;
        squared[lane] += squares[lane] + shift * (sum[lane] + shifted);
    }
}

PH_INLINE void normalize_strip(phot_activation activation, const strip *s, int64_t left) {
    const ph_real *x = s->share->args->x;
    ph_real *y = s->share->args->y;
    ph_vec center = coefficient(s, CENTER), gain = coefficient(s, GAIN);
    ph_vec bias = ph_vec_load(s->share->bias + s->channel);
    for (int64_t at = s->begin; at < s->end; at += s->stride) {
        ph_vec z = ph_vec_fma(ph_vec_load_upto(x + at, left) - center, gain, bias);
        ph_vec_store_upto(y + at, left, ph_norm_activate(activation, z));
    }
}

/* Either sums t and t d, or writes x's gradient. */
PH_INLINE void pull_strip(phot_activation activation, const strip *s, int64_t left, bool sums) {
    const ph_real *x = s->share->args->x, *g = s->share->grad->dy;
    ph_real *dx = s->share->grad->dx;
    ph_vec center = coefficient(s, CENTER), gain = coefficient(s, GAIN);
    ph_vec slope = coefficient(s, SLOPE), offset = coefficient(s, OFFSET);
    ph_vec bias = ph_vec_load(s->share->bias + s->channel), sum = ph_vec_splat(0), product = sum;
    for (int64_t at = s->begin; at < s->end; at += s->stride) {
        ph_vec d = ph_vec_load_upto(x + at, left) - center;
        ph_vec t =
            ph_norm_pull(activation, ph_vec_load_upto(g + at, left), ph_vec_fma(d, gain, bias));
        sum += t;
        product = ph_vec_fma(t, d, product);
        if (!sums)
            ph_vec_store_upto(dx + at, left, ph_vec_fma(t, gain, ph_vec_fma(d, slope, offset)));
    }
    if (sums) {
        ph_norm_add_lanes(s->sums, sum);
        ph_norm_add_lanes(s->sums + s->share->width, product);
    }
}

PH_INLINE void sum_gradient_strip(phot_activation activation, const strip *s, int64_t left) {
    pull_strip(activation, s, left, true);
}

PH_INLINE void write_gradient_strip(phot_activation activation, const strip *s, int64_t left) {
    pull_strip(activation, s, left, false);
}

static void sum_task(const void *job, const ph_task *task) {
    for_each_strip(PHOT_IDENTITY, sum_strip, job, task);
}

#define ACTIVATED_TASK(name)                                                                  \
    static void name##_task(const void *job, const ph_task *task) {                           \
        const sample *self = job;                                                             \
        PH_NORM_SPECIALIZE(for_each_strip, self->share->args->activation, name##_strip, self, \
                           task);                                                             \
    }
ACTIVATED_TASK(normalize)
ACTIVATED_TASK(sum_gradient)
ACTIVATED_TASK(write_gradient)

static void run_pass(const sample *self, ph_task_function *function) {
    const ph_norm_share *share = self->share;
    if (share->parts == 1)
        function(self, &(ph_task){.count = 1});
    else
        ph_parallel(share->cpu, share->parts, function, self);
}

/* Leaves the whole sample's sums in the first part's rows. */
static void run_sums(const sample *self, ph_task_function *function) {
    const ph_norm_share *share = self->share;
    int64_t count = 2 * share->width;
    memset(share->sums, 0, (size_t)(share->parts * count) * sizeof(double));
    run_pass(self, function);
    for (int64_t part = 1; part < share->parts; part++)
        for (int64_t i = 0; i < count; i++)
            share->sums[i] += share->sums[part * count + i];
}

static ph_range channels_of(const ph_normalize_args *args, int64_t group) {
    int64_t each = args->channels / args->groups;
    return (ph_range){group * each, (group + 1) * each};
}

/* A group's variance is the mean of its channels', plus the variance of their means. */
static void store_moments(const sample *self, int64_t group) {
    const ph_norm_share *share = self->share;
    const ph_real *first = (const ph_real *)share->args->x + self->start;
    const double *sums = share->sums, *squares = sums + share->width;
    ph_range channels = channels_of(share->args, group);
    double positions = (double)share->args->positions;
    double count = (double)(channels.end - channels.begin), mean = 0, variance = 0;
    for (int64_t c = channels.begin; c < channels.end; c++)
        mean += first[c] + sums[c] / positions;
    mean /= count;
    for (int64_t c = channels.begin; c < channels.end; c++) {
        double shift = sums[c] / positions, apart = first[c] + shift - mean;
        variance += ph_f64_relu(squares[c] / positions - shift * shift) + apart * apart;
    }
    self->mean[group] = (ph_real)mean;
    self->variance[group] = (ph_real)(variance / count);
}

static double inverse_deviation(const sample *self, int64_t group) {
    return ph_f64_rsqrt(self->variance[group] + self->share->args->eps);
}

static void set_forward_coefficients(const sample *self, int64_t group) {
    const ph_norm_share *share = self->share;
    ph_range channels = channels_of(share->args, group);
    double inverse = inverse_deviation(self, group);
    for (int64_t c = channels.begin; c < channels.end; c++) {
        share->spare[CENTER * share->width + c] = self->mean[group];
        share->spare[GAIN * share->width + c] = (ph_real)(inverse * share->scale[c]);
    }
}

/* Also adds the sample's terms to the bias's and the scale's gradients. */
static void set_backward_coefficients(const sample *self, int64_t group) {
    const ph_norm_share *share = self->share;
    const double *sums = share->sums, *products = sums + share->width;
    ph_range channels = channels_of(share->args, group);
    double inverse = inverse_deviation(self, group), offset = 0, slope = 0;
    for (int64_t c = channels.begin; c < channels.end; c++) {
        share->totals[c] += sums[c];
        share->totals[share->width + c] += products[c] * inverse;
        offset += share->scale[c] * sums[c];
        slope += share->scale[c] * products[c];
    }
    double weight = -inverse / (double)(share->args->positions * (channels.end - channels.begin));
    for (int64_t c = channels.begin; c < channels.end && !share->grad->fixed_moments; c++) {
        share->spare[OFFSET * share->width + c] = (ph_real)(weight * offset);
        share->spare[SLOPE * share->width + c] = (ph_real)(weight * slope * inverse * inverse);
    }
}

static void for_each_group(const sample *self, void (*function)(const sample *, int64_t group)) {
    for (int64_t group = 0; group < self->share->args->groups; group++)
        function(self, group);
}

static void forward(const sample *self) {
    if (self->share->args->measure) {
        run_sums(self, sum_task);
        for_each_group(self, store_moments);
    }
    if (self->share->args->y) {
        for_each_group(self, set_forward_coefficients);
        run_pass(self, normalize_task);
    }
}

static void backward(const sample *self) {
    const ph_normalize_grad_args *grad = self->share->grad;
    for_each_group(self, set_forward_coefficients);
    if (!grad->fixed_moments || grad->dscale || grad->dbias) {
        run_sums(self, sum_gradient_task);
        for_each_group(self, set_backward_coefficients);
    }
    if (grad->dx)
        run_pass(self, write_gradient_task);
}

void ph_norm_channels(const ph_norm_share *share) {
    const ph_normalize_args *args = share->args;
    for (int64_t i = share->samples.begin; i < share->samples.end; i++) {
        sample self = {share, i * args->positions * args->channels,
                       (ph_real *)args->mean + i * args->groups,
                       (ph_real *)args->variance + i * args->groups};
        if (share->grad)
            backward(&self);
        else
            forward(&self);
    }
}
