/* The vector kernels of `map`, and the activations. */
#include "device/cpu/sets/rows.h"
#include "device/cpu/walk.h"

/* One operand along a row. Where it is broadcast, it stays on one vector that holds its value. */
typedef struct stream {
    const ph_real *at;
    int64_t advance;
} stream;

PH_INLINE stream start_row(const ph_block *block, int operand, int64_t row, ph_vec *repeated) {
    const ph_real *first = (const ph_real *)block->data[operand] + row * block->stride[operand];
    if (block->step[operand])
        return (stream){first, PH_LANES};
    *repeated = ph_vec_splat(*first);
    return (stream){(const ph_real *)repeated, 0};
}

static bool is_strided(const ph_block *block, int operand) {
    return (uint64_t)block->step[operand] > 1;
}

/* Runs the kernel on dense copies of the strided inputs, a piece of a row at a time. */
static void run_gathered(ph_block_kernel *kernel, const ph_block *block) {
    enum { PIECE = 256 };
    ph_real copies[2][PIECE];
    for (int64_t row = 0; row < block->rows; row++) {
        for (int64_t column = 0; column < block->columns; column += PIECE) {
            ph_block piece = *block;
            piece.rows = 1;
            piece.columns = ph_min(PIECE, block->columns - column);
            for (int i = 0; i < 3 && block->data[i]; i++) {
                ph_real *first = piece.data[i] =
                    (ph_real *)block->data[i] + row * block->stride[i] + column * block->step[i];
                if (i == 0 || !is_strided(block, i))
                    continue;
                for (int64_t j = 0; j < piece.columns; j++)
                    copies[i - 1][j] = first[j * block->step[i]];
                piece.data[i] = copies[i - 1];
                piece.step[i] = 1;
            }
            kernel(&piece);
        }
    }
}

/* A function of one operand has it as both a and b. */
PH_INLINE void run(ph_block_kernel *self, const ph_block *block, int arity,
                   ph_vec (*function)(ph_vec a, ph_vec b)) {
    if (is_strided(block, 1) || is_strided(block, arity)) {
        run_gathered(self, block);
        return;
    }
    ph_vec repeated[2];
    for (int64_t row = 0; row < block->rows; row++) {
        ph_real *out = (ph_real *)block->data[0] + row * block->stride[0];
        stream a = start_row(block, 1, row, &repeated[0]);
        stream b = arity == 2 ? start_row(block, 2, row, &repeated[1]) : a;
        int64_t left = block->columns;
        for (; left >= PH_LANES; left -= PH_LANES, out += PH_LANES) {
            ph_vec_store(out, function(ph_vec_load(a.at), ph_vec_load(b.at)));
            a.at += a.advance;
            b.at += b.advance;
        }
        if (left > 0) {
            ph_vec x = ph_vec_load_upto(a.at, left);
            ph_vec_store_part(out, left,
                              function(x, arity == 2 ? ph_vec_load_upto(b.at, left) : x));
        }
    }
}

#define DEFINE(name, arity, operands)                   \
    PH_INLINE ph_vec apply_##name(ph_vec a, ph_vec b) { \
        (void)b;                                        \
        return ph_vec_##name operands;                  \
    }                                                   \
    static void map_##name(const ph_block *block) {     \
        run(map_##name, block, arity, apply_##name);    \
    }
#define DEFINE_UNARY(NAME, name) DEFINE(name, 1, (a))
#define DEFINE_BINARY(NAME, name) DEFINE(name, 2, (a, b))
#define DEFINE_GRAD(NAME, name) DEFINE(name##_grad, 2, (a, b))

// clang-format off
#define UNARY(X)                                                                           \
    X(NEG, neg) X(ABS, abs) X(SIGN, sign) X(SQUARE, square) X(SQRT, sqrt) X(RSQRT, rsqrt)  \
    X(EXP, exp) X(EXPM1, expm1) X(LOG, log) X(LOG1P, log1p) X(COS, cos) X(ERF, erf)
#define BINARY(X) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(MAXIMUM, maximum) X(MINIMUM, minimum)
// clang-format on

UNARY(DEFINE_UNARY)
BINARY(DEFINE_BINARY)
PH_ACTIVATIONS(DEFINE_UNARY)
PH_ACTIVATIONS(DEFINE_GRAD)

#define FUNCTION(NAME, name) [PH_##NAME] = map_##name,
#define ACTIVATION(NAME, name) [PHOT_##NAME] = map_##name,
#define GRAD(NAME, name) [PHOT_##NAME] = map_##name##_grad,

const ph_vector_maps PH_IN_SET(ph_maps) = {
    .functions = {UNARY(FUNCTION) BINARY(FUNCTION)},
    .activate = {PH_ACTIVATIONS(ACTIVATION)},
    .activate_grad = {PH_ACTIVATIONS(GRAD)},
};

void ph_activate_rows(phot_activation activation, int64_t rows, int64_t columns, int64_t stride,
                      const ph_real *in, ph_real *out) {
    bool one_run = stride == columns;
    ph_block block = {one_run ? 1 : rows,
                      one_run ? rows * columns : columns,
                      {out, (void *)in},
                      {stride, stride},
                      {1, 1}};
    PH_IN_SET(ph_maps).activate[activation](&block);
}

void ph_activate_grad(phot_activation activation, int64_t count, const ph_real *t, const ph_real *s,
                      ph_real *out) {
    ph_block block = {1, count, {out, (void *)t, (void *)s}, {0}, {1, 1, 1}};
    PH_IN_SET(ph_maps).activate_grad[activation](&block);
}
