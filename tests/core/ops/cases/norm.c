/* Cases for the normalising op, on x [samples, positions, channels] with ragged vectors. */
#include <math.h>

#include "tests/support/op_cases.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };
typedef enum kind { LAYER, RMS, GROUPS, BATCH, GIVEN } kind;

static const double EPS = 0.01;
static const int64_t GROUP_COUNT = 3;

#define VARIANT(kind, activation) ((kind) + 8 * (activation))

static phot_tensor apply(const op_case *self, const phot_tensor *in) {
    phot_activation activation = (phot_activation)(self->variant / 8);
    switch (self->variant % 8) {
    case LAYER: return phot_normalize_layer(in[X], in[SCALE], in[BIAS], EPS, activation);
    case RMS: return phot_normalize_rms(in[X], in[SCALE], in[BIAS], EPS, activation);
    case GROUPS:
        return phot_normalize_groups(in[X], GROUP_COUNT, in[SCALE], in[BIAS], EPS, activation);
    case BATCH: return phot_normalize_batch(in[X], in[SCALE], in[BIAS], EPS, activation, NULL);
    default:
        return phot_normalize_with(in[X], in[MEAN], in[VARIANCE], in[SCALE], in[BIAS], EPS,
                                   activation);
    }
}

/* The mean of (x - center)^power over the elements that are normalised with the one at `at`. */
static double moment(kind over, op_array x, const int64_t *at, double center, int power) {
    const int64_t *dims = x.shape.dims, each = dims[2] / GROUP_COUNT;
    double sum = 0, count = 0;
    for (int64_t i = 0; i < dims[0] * dims[1] * dims[2]; i++) {
        int64_t sample = i / dims[2] / dims[1], position = i / dims[2] % dims[1], c = i % dims[2];
        bool together = over == BATCH    ? c == at[2]
                        : over == GROUPS ? sample == at[0] && c / each == at[2] / each
                                         : sample == at[0] && position == at[1];
        sum += together ? pow(x.values[i] - center, power) : 0;
        count += together;
    }
    return sum / count;
}

/* With no activation. */
static double plain(const op_case *self, const op_array *in, const int64_t *at) {
    kind over = (kind)self->variant;
    int64_t c = at[2];
    double mean = over == GIVEN ? in[MEAN].values[c]
                  : over == RMS ? 0
                                : moment(over, in[X], at, 0, 1);
    double variance = over == GIVEN ? in[VARIANCE].values[c] : moment(over, in[X], at, mean, 2);
    double unit = (op_element(in[X], at, 3) - mean) / sqrt(variance + EPS);
    return unit * (in[SCALE].values ? in[SCALE].values[c] : 1) +
           (in[BIAS].values ? in[BIAS].values[c] : 0);
}

#define SHAPE 2, 5, 21
#define NORM(name, kind, activation, ...)                                     \
    {                                                                         \
        name, apply, (activation) ? NULL : plain, {__VA_ARGS__}, DIMS(SHAPE), \
            VARIANT(kind, activation), NULL                                   \
    }
#define AFFINE FLOATS(SHAPE), FLOATS(21), FLOATS(21)
#define EVERY_FORM(name, kind, activation)                                     \
    NORM(name, kind, PHOT_IDENTITY, AFFINE),                                   \
        NORM(name " with no parameters", kind, PHOT_IDENTITY, FLOATS(SHAPE)),  \
        NORM(name " with relu", kind, PHOT_RELU, AFFINE),                      \
        NORM(name " of data", kind, activation, CONSTANTS(SHAPE), FLOATS(21)), \
        NORM("frozen " name, kind, activation, FLOATS(SHAPE), CONSTANTS(21), CONSTANTS(21))
#define SIZED(name, kind, channels, ...)                                              \
    {                                                                                 \
        name, apply, NULL, {FLOATS(__VA_ARGS__), FLOATS(channels), FLOATS(channels)}, \
            DIMS(__VA_ARGS__), kind, NULL                                             \
    }
#define MOMENTS                            \
    CONSTANTS(21), {                       \
        OPERAND_CONSTANT, DIMS(21), 0.5, 2 \
    }

static const op_case cases[] = {
    EVERY_FORM("layer norm", LAYER, PHOT_GELU),
    EVERY_FORM("rms norm", RMS, PHOT_TANH),
    EVERY_FORM("group norm", GROUPS, PHOT_SWISH),
    EVERY_FORM("batch norm", BATCH, PHOT_SIGMOID),
    NORM("norm with fixed moments", GIVEN, PHOT_IDENTITY, AFFINE, MOMENTS),
    NORM("frozen norm with fixed moments", GIVEN, PHOT_RELU, FLOATS(SHAPE), CONSTANTS(21),
         CONSTANTS(21), MOMENTS),
    NORM("norm with variable moments", GIVEN, PHOT_IDENTITY, AFFINE, FLOATS(21),
         FLOATS_IN(0.5, 2, 21)),
    SIZED("tall batch norm", BATCH, 3, 9, 61, 3),
    SIZED("tall group norm", GROUPS, 6, 3, 37, 6),
    SIZED("group norm of vectors", GROUPS, 9, 4, 9),
    SIZED("wide layer norm", LAYER, 300, 2, 300),
    SIZED("layer norm of no rows", LAYER, 4, 0, 4),
};
OP_CASES(cases)
