/* Cases for the elementwise ops. Binary ones broadcast both ways. */
#include <math.h>

#include "tests/support/op_cases.h"

typedef struct unary {
    phot_tensor (*op)(phot_tensor);
    double (*plain)(double);
} unary;

typedef struct binary {
    phot_tensor (*op)(phot_tensor, phot_tensor);
    double (*plain)(double, double);
} binary;

static phot_tensor apply_unary(const op_case *self, const phot_tensor *in) {
    return ((const unary *)self->data)->op(in[0]);
}

static double plain_unary(const op_case *self, const op_array *in, const int64_t *at) {
    return ((const unary *)self->data)->plain(op_element(in[0], at, 2));
}

/* Variant 1 has a number on the right, and variant 2 on the left. */
static const double NUMBER = 1.25;

static phot_tensor apply_binary(const op_case *self, const phot_tensor *in) {
    phot_tensor a = self->variant == 2 ? phot_number(NUMBER) : in[0];
    phot_tensor b = self->variant == 1 ? phot_number(NUMBER) : in[self->variant == 0];
    return ((const binary *)self->data)->op(a, b);
}

static double plain_binary(const op_case *self, const op_array *in, const int64_t *at) {
    int64_t rank = self->result.rank;
    double a = self->variant == 2 ? NUMBER : op_element(in[0], at, rank);
    double b = self->variant == 1 ? NUMBER : op_element(in[self->variant == 0], at, rank);
    return ((const binary *)self->data)->plain(a, b);
}

#define PLAIN_1(name, formula)             \
    static double plain_##name(double x) { \
        return formula;                    \
    }
#define PLAIN_2(name, formula)                       \
    static double plain_##name(double a, double b) { \
        return formula;                              \
    }

PLAIN_1(neg, -x)
PLAIN_1(sign, (x > 0) - (x < 0))
PLAIN_1(square, pow(x, 2))
PLAIN_1(rsqrt, 1 / sqrt(x))
PLAIN_1(negative, x < 0)
PLAIN_1(positive, x > 0)
PLAIN_1(clamp, fmin(fmax(x, -1), 0.5))
PLAIN_2(add, a + b)
PLAIN_2(sub, a - b)
PLAIN_2(mul, (a * b))
PLAIN_2(div, a / b)
PLAIN_2(floor_div, floor(a / b))
PLAIN_2(mod, a - b * floor(a / b))
PLAIN_2(less, a < b)
PLAIN_2(less_equal, a <= b)
PLAIN_2(greater, a > b)
PLAIN_2(greater_equal, a >= b)
PLAIN_2(floors_equal, floor(a) == floor(b))
PLAIN_2(floors_differ, floor(a) != floor(b))
PLAIN_2(both_positive, a > 0 && b > 0)
PLAIN_2(either_positive, a > 0 || b > 0)

static phot_tensor root_is_nan(phot_tensor x) {
    return phot_is_nan(phot_sqrt(x));
}

static phot_tensor log_is_finite(phot_tensor x) {
    return phot_is_finite(phot_log(x));
}

static phot_tensor not_positive(phot_tensor x) {
    return phot_logical_not(phot_greater(x, 0));
}

static phot_tensor clamp(phot_tensor x) {
    return phot_clamp(x, -1, 0.5);
}

static phot_tensor floors_equal(phot_tensor a, phot_tensor b) {
    return phot_equal(phot_floor(a), phot_floor(b));
}

static phot_tensor floors_differ(phot_tensor a, phot_tensor b) {
    return phot_not_equal(phot_floor(a), phot_floor(b));
}

static phot_tensor both_positive(phot_tensor a, phot_tensor b) {
    return phot_logical_and(phot_greater(a, 0), phot_greater(b, 0));
}

static phot_tensor either_positive(phot_tensor a, phot_tensor b) {
    return phot_logical_or(phot_greater(a, 0), phot_greater(b, 0));
}

static phot_tensor apply_where(const op_case *self, const phot_tensor *in) {
    (void)self;
    return phot_where(in[0], in[1], in[2]);
}

static double plain_where(const op_case *self, const op_array *in, const int64_t *at) {
    (void)self;
    return op_element(in[op_element(in[0], at, 3) != 0 ? 1 : 2], at, 3);
}

#define UNARY(op, plain, low, high)                                          \
    {                                                                        \
#op, apply_unary, plain_unary,                                       \
            {FLOATS_IN(low, high, 3, 19) }, DIMS(3, 19), 0, &(const unary) { \
            op, plain                                                        \
        }                                                                    \
    }
#define WITH_NUMBER(op, plain, low, high, side)                                  \
    {                                                                            \
#op, apply_binary, plain_binary,                                         \
            {FLOATS_IN(low, high, 3, 19) }, DIMS(3, 19), side, &(const binary) { \
            op, plain                                                            \
        }                                                                        \
    }
#define WITH_TENSOR(op, plain, low, high)                                                     \
    {                                                                                         \
#op, apply_binary, plain_binary,                                                      \
            {FLOATS_IN(low, high, 2, 1, 19), FLOATS_IN(low, high, 3, 1) }, DIMS(2, 3, 19), 0, \
             &(const binary) {                                                                \
            op, plain                                                                         \
        }                                                                                     \
    }
#define BINARY(...) \
    WITH_TENSOR(__VA_ARGS__), WITH_NUMBER(__VA_ARGS__, 1), WITH_NUMBER(__VA_ARGS__, 2)

static const op_case cases[] = {
    UNARY(phot_neg, plain_neg, -2, 2),
    UNARY(phot_abs, fabs, -2, 2),
    UNARY(phot_sign, plain_sign, -2, 2),
    UNARY(phot_square, plain_square, -2, 2),
    UNARY(phot_sqrt, sqrt, 0.2, 4),
    UNARY(phot_rsqrt, plain_rsqrt, 0.2, 4),
    UNARY(phot_exp, exp, -2, 2),
    UNARY(phot_expm1, expm1, -2, 2),
    UNARY(phot_log, log, 0.2, 4),
    UNARY(phot_log1p, log1p, -0.8, 4),
    UNARY(phot_sin, sin, -7, 7),
    UNARY(phot_cos, cos, -7, 7),
    UNARY(phot_tan, tan, -1.2, 1.2),
    UNARY(phot_asin, asin, -0.9, 0.9),
    UNARY(phot_acos, acos, -0.9, 0.9),
    UNARY(phot_atan, atan, -4, 4),
    UNARY(phot_sinh, sinh, -2, 2),
    UNARY(phot_cosh, cosh, -2, 2),
    UNARY(phot_tanh, tanh, -2, 2),
    UNARY(phot_asinh, asinh, -4, 4),
    UNARY(phot_acosh, acosh, 1.2, 4),
    UNARY(phot_atanh, atanh, -0.9, 0.9),
    UNARY(phot_erf, erf, -2, 2),
    UNARY(phot_floor, floor, -4, 4),
    UNARY(phot_ceil, ceil, -4, 4),
    UNARY(phot_round, nearbyint, -4, 4),
    UNARY(root_is_nan, plain_negative, -2, 2),
    UNARY(log_is_finite, plain_positive, -2, 2),
    UNARY(not_positive, plain_negative, -2, 2),
    UNARY(clamp, plain_clamp, -2, 2),
    BINARY(phot_add, plain_add, -2, 2),
    BINARY(phot_sub, plain_sub, -2, 2),
    BINARY(phot_mul, plain_mul, -2, 2),
    BINARY(phot_div, plain_div, 0.5, 3),
    BINARY(phot_floor_div, plain_floor_div, -3, -0.5),
    BINARY(phot_mod, plain_mod, -3, -0.5),
    BINARY(phot_pow, pow, 0.5, 2),
    BINARY(phot_atan2, atan2, -3, -0.5),
    BINARY(phot_maximum, fmax, -2, 2),
    BINARY(phot_minimum, fmin, -2, 2),
    BINARY(phot_less, plain_less, -2, 2),
    BINARY(phot_less_equal, plain_less_equal, -2, 2),
    BINARY(phot_greater, plain_greater, -2, 2),
    BINARY(phot_greater_equal, plain_greater_equal, -2, 2),
    WITH_TENSOR(floors_equal, plain_floors_equal, -2, 2),
    WITH_TENSOR(floors_differ, plain_floors_differ, -2, 2),
    WITH_TENSOR(both_positive, plain_both_positive, -2, 2),
    WITH_TENSOR(either_positive, plain_either_positive, -2, 2),
    {"where",
     apply_where,
     plain_where,
     {MASK(3, 19), FLOATS(2, 1, 19), FLOATS(3, 1)},
     DIMS(2, 3, 19),
     0,
     NULL},
};
OP_CASES(cases)
