#include <math.h>

#include "tests/support/op_cases.h"

/* A recurrent case's variant is its cell and these. */
enum { CELL = 3, SEQUENCE = 4, REVERSE = 8 };

/* Operands: x, the two weights, the two biases, and perhaps the lengths. */
static phot_tensor recur(const op_case *self, const phot_tensor *in) {
    return phot_recur((phot_cell)(self->variant & CELL), in[0], in[1], in[2], .bias_ih = in[3],
                      .bias_hh = in[4], .lengths = in[5], .sequence = self->variant & SEQUENCE,
                      .reverse = self->variant & REVERSE);
}

/* From the carry (in[3], in[4]): every step, and then the final h and c. */
static phot_tensor carried_lstm(const op_case *self, const phot_tensor *in) {
    (void)self;
    phot_tensor both =
        phot_recur(PHOT_LSTM_CELL, in[0], in[1], in[2], .carry = phot_tuple(in[3], in[4]),
                   .lengths = in[5], .sequence = true, .return_carry = true);
    return phot_concat(phot_tuple(phot_member(both, 0), phot_stack(phot_member(both, 1), 1)), 1);
}

#define RECUR(name, how, gates, shape, ...)     \
    {                                           \
        name, recur, NULL,                      \
            {FLOATS(3, 3, 2),                   \
             FLOATS_IN(-1, 1, 2, 3L * (gates)), \
             FLOATS_IN(-1, 1, 3, 3L * (gates)), \
             FLOATS(3L * (gates)),              \
             FLOATS(3L * (gates)),              \
             __VA_ARGS__},                      \
            shape, how, NULL                    \
    }
#define LENGTHS INDICES_BELOW(4, 3)

enum { HEADS = 2, CAUSAL = 1 };

/* Operands: q, k, v and a mask. */
static phot_tensor attend(const op_case *self, const phot_tensor *in) {
    return phot_attend(phot_tuple(in[0], in[1], in[2]), HEADS, .causal = self->variant & CAUSAL,
                       .mask = in[3]);
}

static double plain_attend(const op_case *self, const op_array *in, const int64_t *at) {
    int64_t width = in[0].shape.dims[2] / HEADS, head = at[2] / width;
    double total = 0, sum = 0;
    for (int64_t key = 0; key < in[1].shape.dims[1]; key++) {
        double score = 0, mask = AT(in[3], at[0], head, at[1], key);
        for (int64_t i = head * width; i < (head + 1) * width; i++)
            score += AT(in[0], at[0], at[1], i) * AT(in[1], at[0], key, i);
        double weight = exp(score / sqrt((double)width));
        weight *= self->operands[3].kind == OPERAND_MASK ? mask : exp(mask);
        weight *= !(self->variant & CAUSAL) || key <= at[1];
        total += weight;
        sum += weight * AT(in[2], at[0], key, at[2]);
    }
    return total > 0 ? sum / total : 0;
}

/* Operands: qkv, or q and kv. */
static phot_tensor attend_joined(const op_case *self, const phot_tensor *in) {
    return phot_attend(phot_is_none(in[1]) ? in[0] : phot_tuple(in[0], in[1]), HEADS,
                       .causal = self->variant & CAUSAL, .unscaled = !phot_is_none(in[1]));
}

#define ATTEND(name, how, mask)                                                                \
    {                                                                                          \
        name, attend, plain_attend, {FLOATS(2, 3, 6), FLOATS(2, 4, 6), FLOATS(2, 4, 6), mask}, \
            DIMS(2, 3, 6), how, NULL                                                           \
    }

// clang-format off
static const op_case cases[] = {
    RECUR("tanh recurrence", PHOT_TANH_CELL | SEQUENCE, 1, DIMS(3, 3, 3), {0}),
    RECUR("relu recurrence", PHOT_RELU_CELL | REVERSE, 1, DIMS(3, 3), LENGTHS),
    RECUR("lstm", PHOT_LSTM_CELL, 4, DIMS(3, 3), {0}),
    RECUR("ragged lstm", PHOT_LSTM_CELL | SEQUENCE | REVERSE, 4, DIMS(3, 3, 3), LENGTHS),
    RECUR("gru", PHOT_GRU_CELL | REVERSE, 3, DIMS(3, 3), {0}),
    RECUR("ragged gru", PHOT_GRU_CELL | SEQUENCE, 3, DIMS(3, 3, 3), LENGTHS),
    {"carried lstm", carried_lstm, NULL,
     {FLOATS(3, 3, 2), FLOATS(2, 8), FLOATS(2, 8), FLOATS(3, 2), FLOATS(3, 2), LENGTHS},
     DIMS(3, 5, 2), 0, NULL},
    ATTEND("masked attention", CAUSAL, MASK(2, 2, 3, 4)),
    ATTEND("padded attention", 0, MASK(2, 1, 1, 4)),
    ATTEND("biased attention", 0, CONSTANTS(3, 4)),
    ATTEND("attention with a learned bias", CAUSAL, FLOATS(1, 2, 3, 4)),
    {"self-attention", attend_joined, NULL, {FLOATS(2, 3, 12)}, DIMS(2, 3, 4), CAUSAL, NULL},
    {"cross-attention", attend_joined, NULL, {FLOATS(2, 3, 4), FLOATS(2, 2, 8)}, DIMS(2, 3, 4), 0,
     NULL},
};
// clang-format on
OP_CASES(cases)
