/* Cases for matrix products: stacks, vectors, transposes, and a one-hot on either side. */
#include "tests/support/op_cases.h"

/* Bits of a case's variant. An operand of indices is one-hot over `high` classes. */
enum { TRANSPOSE_A = 1, TRANSPOSE_B = 2 };

static bool is_onehot(const op_case *self, int side) {
    return self->operands[side].kind == OPERAND_INDEX;
}

static phot_tensor factor(const op_case *self, const phot_tensor *in, int side) {
    phot_tensor x = is_onehot(self, side)
                        ? phot_onehot(in[side], (int64_t)self->operands[side].high)
                        : in[side];
    return self->variant >> side & 1 ? phot_transpose(x) : x;
}

static const double ALPHA = 0.5, BETA = -2;

/* With a third operand, the accumulating form. */
static phot_tensor apply_product(const op_case *self, const phot_tensor *in) {
    phot_tensor a = factor(self, in, 0), b = factor(self, in, 1);
    return phot_is_none(in[2]) ? phot_matmul(a, b) : phot_matmul_add(ALPHA, a, b, BETA, in[2]);
}

static phot_shape stored_shape(const op_case *self, int side) {
    phot_shape shape = self->operands[side].shape;
    if (is_onehot(self, side))
        shape.dims[shape.rank++] = (int64_t)self->operands[side].high;
    return shape;
}

/* Element (row, column) of a factor, at the result's position in the stack. */
static double element(const op_case *self, const op_array *in, int side, const int64_t *at,
                      int64_t stack_rank, int64_t row, int64_t column) {
    int64_t position[PHOT_MAX_RANK + 2], last = stack_rank + 1;
    for (int64_t axis = 0; axis < stack_rank; axis++)
        position[axis] = at[axis];
    bool swap = stored_shape(self, side).rank == 1 ? side == 1 : self->variant >> side & 1;
    position[last - 1] = swap ? column : row;
    position[last] = swap ? row : column;
    if (is_onehot(self, side))
        return (int64_t)op_element(in[side], position, last) == position[last];
    return op_element(in[side], position, last + 1);
}

static double plain_product(const op_case *self, const op_array *in, const int64_t *at) {
    phot_shape a = stored_shape(self, 0), b = stored_shape(self, 1);
    int64_t stack_rank = self->result.rank - (a.rank > 1) - (b.rank > 1);
    int64_t row = a.rank > 1 ? at[stack_rank] : 0,
            column = b.rank > 1 ? at[self->result.rank - 1] : 0;
    int64_t inner = a.dims[a.rank - 1 - (self->variant & TRANSPOSE_A)];
    double sum = 0;
    for (int64_t k = 0; k < inner; k++)
        sum += element(self, in, 0, at, stack_rank, row, k) *
               element(self, in, 1, at, stack_rank, k, column);
    return in[2].values ? ALPHA * sum + BETA * op_element(in[2], at, self->result.rank) : sum;
}

#define PRODUCT(variant, result, ...) \
    { "matmul", apply_product, plain_product, {__VA_ARGS__}, result, variant, NULL }
/* Six rows of four classes. */
#define HOT INDICES_BELOW(4, 6)
#define HOT_VECTOR \
    { OPERAND_INDEX, NO_DIMS, 0, 4 }
#define BOTH (TRANSPOSE_A | TRANSPOSE_B)

static const op_case cases[] = {
    PRODUCT(0, DIMS(7, 19), FLOATS(7, 5), FLOATS(5, 19)),
    PRODUCT(TRANSPOSE_A, DIMS(7, 19), FLOATS(5, 7), FLOATS(5, 19)),
    PRODUCT(TRANSPOSE_B, DIMS(7, 19), FLOATS(7, 5), FLOATS(19, 5)),
    PRODUCT(BOTH, DIMS(7, 19), FLOATS(5, 7), FLOATS(19, 5), FLOATS(19)),
    PRODUCT(0, DIMS(7), FLOATS(7, 5), FLOATS(5)),
    PRODUCT(0, DIMS(7), FLOATS(5), FLOATS(5, 7)),
    PRODUCT(0, NO_DIMS, FLOATS(5), FLOATS(5)),
    PRODUCT(0, DIMS(3, 4), FLOATS(3, 0), FLOATS(0, 4)),
    PRODUCT(0, DIMS(3, 4), FLOATS(3, 1), FLOATS(1, 4)),
    PRODUCT(0, DIMS(2, 3, 4), FLOATS(2, 3, 5), FLOATS(5, 4)),
    PRODUCT(0, DIMS(2, 3, 4), FLOATS(3, 5), FLOATS(2, 5, 4)),
    PRODUCT(0, DIMS(2, 4), FLOATS(5), FLOATS(2, 5, 4)),
    PRODUCT(TRANSPOSE_B, DIMS(2, 3, 4, 6), FLOATS(2, 1, 4, 5), FLOATS(3, 6, 5)),

    PRODUCT(0, DIMS(6, 3), HOT, FLOATS(4, 3)),
    PRODUCT(TRANSPOSE_B, DIMS(6, 3), HOT, FLOATS(3, 4)),
    PRODUCT(TRANSPOSE_A, DIMS(4, 3), HOT, FLOATS(6, 3)),
    PRODUCT(BOTH, DIMS(4, 3), HOT, FLOATS(3, 6)),
    PRODUCT(0, DIMS(3, 4), FLOATS(3, 6), HOT),
    PRODUCT(TRANSPOSE_A, DIMS(3, 4), FLOATS(6, 3), HOT),
    PRODUCT(TRANSPOSE_B, DIMS(3, 6), FLOATS(3, 4), HOT),
    PRODUCT(BOTH, DIMS(3, 6), FLOATS(4, 3), HOT),

    PRODUCT(0, DIMS(6), HOT, FLOATS(4)),
    PRODUCT(TRANSPOSE_A, DIMS(4), HOT, FLOATS(6)),
    PRODUCT(0, DIMS(4), FLOATS(6), HOT),
    PRODUCT(TRANSPOSE_B, DIMS(6), FLOATS(4), HOT),
    PRODUCT(0, DIMS(3), HOT_VECTOR, FLOATS(4, 3)),
    PRODUCT(0, DIMS(3), FLOATS(3, 4), HOT_VECTOR),
    PRODUCT(0, NO_DIMS, FLOATS(4), HOT_VECTOR),
    PRODUCT(0, DIMS(2, 6, 3), INDICES_BELOW(4, 2, 6), FLOATS(4, 3)),
    PRODUCT(TRANSPOSE_A, DIMS(2, 4, 3), HOT, FLOATS(2, 6, 3)),

    PRODUCT(0, DIMS(6, 3), HOT, FLOATS(4, 3), FLOATS(6, 3)),
    PRODUCT(TRANSPOSE_A, DIMS(4, 3), HOT, FLOATS(6, 3), FLOATS(4, 3)),
    PRODUCT(0, DIMS(3, 4), FLOATS(3, 6), HOT, FLOATS(3, 4)),
    PRODUCT(TRANSPOSE_B, DIMS(3, 6), FLOATS(3, 4), HOT, FLOATS(3, 6)),
};
OP_CASES(cases)
