/* The losses, the check for finite gradients, and Adam. */
#include <float.h>

#include "tests/device/setup.h"

static void check_loss(const setup *s, ph_loss_kind kind, int64_t rows, int64_t columns) {
    const double scale = 0.25, tolerance = 16 * s->epsilon;
    array x = random_array(s->dtype, rows * columns, -4, 4),
          gradient = blank_array(s->dtype, x.count);
    array target = kind == PH_CROSS_ENTROPY ? random_array(PHOT_I64, rows, 0, (double)columns)
                                            : random_array(s->dtype, x.count, -4, 4);
    array each = blank_array(s->dtype, rows), total = blank_array(s->dtype, 1);
    MUST_RUN(s, loss, kind, s->dtype, rows, columns, x.data, target.data, scale, true, each.data,
             NULL);
    MUST_RUN(s, loss, kind, s->dtype, rows, columns, x.data, target.data, scale, false, total.data,
             gradient.data);
    long double sum = 0;
    for (int64_t row = 0; row < rows; row++) {
        long double weights = 0, loss = 0;
        for (int64_t j = 0; j < columns; j++)
            weights += expl(get(x, row * columns + j));
        for (int64_t j = 0, at = row * columns; j < columns; j++, at++) {
            double slope;
            if (kind == PH_CROSS_ENTROPY) {
                bool labelled = (int64_t)get(target, row) == j;
                slope = (double)(expl(get(x, at)) / weights) - labelled;
                loss += labelled ? logl(weights) - get(x, at) : 0;
            } else {
                slope = 2 * (get(x, at) - get(target, at));
                loss += slope * slope / 4;
            }
            check(s, "gradient", gradient, at, scale * slope, tolerance);
        }
        check(s, "row", each, row, scale * (double)loss, tolerance * (1 + (double)loss));
        sum += loss;
    }
    check(s, "total", total, 0, scale * (double)sum, tolerance * (1 + (double)sum));
}

Test(training, losses_and_their_gradients) {
    static const int64_t sizes[][2] = {{0, 3}, {1, 1}, {32, 4}, {331, 10}, {23, 2001}};
    for (setup s = {0}; next_setup(&s);)
        for (int64_t i = 0; i < 2 * COUNT_OF(sizes); i++)
            check_loss(&s, (ph_loss_kind)(i % 2), sizes[i / 2][0], sizes[i / 2][1]);
}

Test(training, cross_entropy_at_the_extremes) {
    for (setup s = {0}; next_setup(&s);) {
        array x = ARRAY(s.dtype, 3e7, 3e7, 3e7, -500, 100, 300, -INFINITY, 2, -INFINITY, 1, NAN, 2);
        array loss = blank_array(s.dtype, 4), gradient = blank_array(s.dtype, 12);
        int64_t labels[] = {1, 0, 1, 0};
        ph_loss_args args = {PH_CROSS_ENTROPY, s.dtype, 4,    3,         x.data,
                             labels,           1,       true, loss.data, gradient.data};
        cr_assert_eq(s.cpu->backend->loss(s.cpu, &args), PHOT_OK);
        const double losses[] = {log(3), 800, 0, NAN};
        const double slopes[] = {1.0 / 3, -2.0 / 3, 1.0 / 3, -1, 0, 1, 0, 0, 0, NAN, NAN, NAN};
        for (int64_t i = 0; i < 12; i++) {
            check(&s, "loss", loss, i / 3, losses[i / 3], s.epsilon);
            check(&s, "gradient", gradient, i, slopes[i], s.epsilon);
        }
        labels[1] = 3;
        labels[2] = -1;
        cr_assert_eq(s.cpu->backend->loss(s.cpu, &args), PHOT_ERROR_INDEX);
        cr_assert(s.cpu->fault.position == 1 && s.cpu->fault.value == 3 && s.cpu->fault.limit == 3);
    }
}

Test(training, all_finite_sees_every_element) {
    for (setup s = {0}; next_setup(&s);) {
        array parts[] = {random_array(s.dtype, 37, -FLT_MAX, FLT_MAX),
                         random_array(s.dtype, 200003, -1, 1)};
        ph_span spans[] = {{parts[0].data, 37}, {NULL, 0}, {parts[1].data, parts[1].count}};
        bool finite = false;
        MUST_RUN(&s, all_finite, s.dtype, spans, 3, true, &finite);
        cr_assert_not(finite);
        MUST_RUN(&s, all_finite, s.dtype, spans, 3, false, &finite);
        cr_assert(finite);
        for (int64_t i = 0; i < 48; i++) {
            array part = parts[i >= 37];
            int64_t at = i < 37 ? i : (part.count - 1) * (i - 37) / 10;
            put(part, at, i % 3 == 0 ? NAN : i % 3 == 1 ? INFINITY : -INFINITY);
            MUST_RUN(&s, all_finite, s.dtype, spans, 3, false, &finite);
            cr_assert_not(finite);
            put(part, at, 0);
        }
    }
}

/* A leaf, and the same numbers in doubles for the reference to update. */
typedef struct twin {
    array state[3], want[3], gradient, rows;
} twin;

static ph_adam_leaf make_leaf(const setup *s, twin *t, int64_t height, int64_t width,
                              int64_t picks) {
    for (int i = 0; i < 3; i++) {
        t->state[i] = random_array(s->dtype, height * width, i == 2 ? 0.1 : -1, 1);
        t->want[i] = blank_array(PHOT_F64, height * width);
        for (int64_t j = 0; j < height * width; j++)
            put(t->want[i], j, get(t->state[i], j));
    }
    t->gradient = random_array(s->dtype, (picks ? picks : height) * width, -1, 1);
    t->rows = random_array(PHOT_I64, picks, 0, (double)height);
    return (ph_adam_leaf){t->state[0].data,
                          t->state[1].data,
                          t->state[2].data,
                          t->gradient.data,
                          height * width,
                          picks ? t->rows.data : NULL,
                          picks,
                          width};
}

static void reference_adam(const ph_adam_args *args, const ph_adam_leaf *leaf, const twin *t) {
    array dense = leaf->rows ? random_array(PHOT_F64, leaf->count, 0, 0) : t->gradient;
    for (int64_t i = 0; leaf->rows && i < t->gradient.count; i++) {
        int64_t at = leaf->rows[i / leaf->width] * leaf->width + i % leaf->width;
        put(dense, at, get(dense, at) + get(t->gradient, i));
    }
    double lr = args->lr * *args->lr_factor, step = (double)*args->step;
    double *p = t->want[0].data, *m = t->want[1].data, *v = t->want[2].data;
    for (int64_t i = 0; i < leaf->count; i++) {
        double g = get(dense, i);
        if (args->lazy && leaf->rows && g == 0)
            continue;
        if (args->decoupled)
            p[i] -= lr * args->weight_decay * p[i];
        else
            g += args->weight_decay * p[i];
        m[i] = args->beta1 * m[i] + (1 - args->beta1) * g;
        v[i] = args->beta2 * v[i] + (1 - args->beta2) * g * g;
        p[i] -= lr * m[i] / (1 - pow(args->beta1, step)) /
                (sqrt(v[i] / (1 - pow(args->beta2, step))) + args->eps);
    }
}

Test(training, adam_follows_its_formulas) {
    static const int64_t shapes[][3] = {{3, 7, 0},    {4, 9, 32},     {0, 5, 0},
                                        {301, 67, 0}, {300, 67, 301}, {1, 1, 0}};
    for (setup s = {0}; next_setup(&s);) {
        for (int variant = 0; variant < 3; variant++) {
            twin twins[COUNT_OF(shapes)];
            ph_adam_leaf leaves[COUNT_OF(shapes)];
            for (int64_t i = 0; i < COUNT_OF(shapes); i++)
                leaves[i] = make_leaf(&s, &twins[i], shapes[i][0], shapes[i][1], shapes[i][2]);
            int64_t first = variant * (int64_t)700, step = first;
            bool gate;
            ph_adam_args args = {
                s.dtype, leaves,       COUNT_OF(shapes), 0.02,           0.9,   0.999, 1e-3,
                0.1,     variant == 1, variant == 2,     &(double){0.5}, &gate, &step};
            for (int call = 0; call < 3; call++) {
                gate = call != 1;
                cr_assert_eq(s.cpu->backend->adam(s.cpu, &args), PHOT_OK);
                for (int64_t i = 0; gate && i < COUNT_OF(shapes); i++)
                    reference_adam(&args, &leaves[i], &twins[i]);
            }
            cr_assert_eq(step, first + 2);
            for (int64_t i = 0; i < 3 * COUNT_OF(shapes); i++)
                for (int64_t j = 0; j < leaves[i / 3].count; j++)
                    check(&s, "state", twins[i / 3].state[i % 3], j,
                          get(twins[i / 3].want[i % 3], j), 8 * s.epsilon);
        }
    }
}

Test(training, decaying_moments_never_become_subnormal) {
    for (setup s = {0}; next_setup(&s);) {
        double least = s.dtype == PHOT_F32 ? FLT_MIN : DBL_MIN;
        array p = ARRAY(s.dtype, 1), m = ARRAY(s.dtype, 1), v = ARRAY(s.dtype, 1),
              g = ARRAY(s.dtype, 0);
        ph_adam_leaf leaf = {p.data, m.data, v.data, g.data, 1, NULL, 0, 0};
        int subnormals = 0;
        for (int64_t step = 0; step < 1200;) {
            RUN(&s, adam, s.dtype, &leaf, 1, 1e-3, 0.5, 0.5, 1e-8, 0, false, false, NULL, NULL,
                &step);
            subnormals +=
                (get(m, 0) > 0 && get(m, 0) < least) + (get(v, 0) > 0 && get(v, 0) < least);
        }
        cr_assert(subnormals == 0 && get(m, 0) == 0 && get(v, 0) == 0);
    }
}
