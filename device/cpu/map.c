/* The `map` entry, and a scalar kernel for each function and dtype that has no vector one. */
#include "device/cpu/dispatch.h"
#include "device/cpu/entries.h"
#include "device/cpu/walk.h"
#include "device/scalar.h"

#define AT(type, i) ((type *)b.data[i])[row * b.stride[i] + column * b.step[i]]
#define OPERANDS_1(type) AT(type, 1)
#define OPERANDS_2(type) AT(type, 1), AT(type, 2)

#define DEFINE(kernel, result, value)                              \
    static void kernel(const ph_block *block) {                    \
        const ph_block b = *block;                                 \
        for (int64_t row = 0; row < b.rows; row++)                 \
            for (int64_t column = 0; column < b.columns; column++) \
                AT(result, 0) = value;                             \
    }
#define DEFINE_SAME(DTYPE, t, name, arity) \
    DEFINE(t##_##name, ph_##t, ph_##t##_##name(OPERANDS_##arity(ph_##t)))
#define DEFINE_COMPARE(DTYPE, t, name, arity) \
    DEFINE(t##_##name, ph_bool, ph_##t##_##name(OPERANDS_##arity(ph_##t)))
/* Indexing spares a branch, which a mask would make unpredictable. */
#define DEFINE_SELECT(DTYPE, t, name, arity) \
    DEFINE(t##_##name, ph_##t, ((ph_##t[]){AT(ph_##t, 3), AT(ph_##t, 2)}[AT(ph_bool, 1) != 0]))
#define ENTRY(DTYPE, t, NAME, name) [PH_##NAME][PHOT_##DTYPE] = t##_##name,

/* X(NAME, name, arity, dtypes, how to define it). sets/map.c has the rest, and floats' arithmetic.
 */
#define SCALAR_FUNCTIONS(X)                              \
    X(NEG, neg, 1, PH_INTEGER_DTYPES, SAME)              \
    X(ABS, abs, 1, PH_INTEGER_DTYPES, SAME)              \
    X(SIGN, sign, 1, PH_INTEGER_DTYPES, SAME)            \
    X(SQUARE, square, 1, PH_INTEGER_DTYPES, SAME)        \
    X(ADD, add, 2, PH_INTEGER_DTYPES, SAME)              \
    X(SUB, sub, 2, PH_INTEGER_DTYPES, SAME)              \
    X(MUL, mul, 2, PH_INTEGER_DTYPES, SAME)              \
    X(MAXIMUM, maximum, 2, PH_INTEGER_DTYPES, SAME)      \
    X(MINIMUM, minimum, 2, PH_INTEGER_DTYPES, SAME)      \
    X(FLOOR_DIV, floor_div, 2, PH_NUMBER_DTYPES, SAME)   \
    X(MOD, mod, 2, PH_NUMBER_DTYPES, SAME)               \
    X(TAN, tan, 1, PH_FLOAT_DTYPES, SAME)                \
    X(ASIN, asin, 1, PH_FLOAT_DTYPES, SAME)              \
    X(ACOS, acos, 1, PH_FLOAT_DTYPES, SAME)              \
    X(ATAN, atan, 1, PH_FLOAT_DTYPES, SAME)              \
    X(SINH, sinh, 1, PH_FLOAT_DTYPES, SAME)              \
    X(COSH, cosh, 1, PH_FLOAT_DTYPES, SAME)              \
    X(ASINH, asinh, 1, PH_FLOAT_DTYPES, SAME)            \
    X(ACOSH, acosh, 1, PH_FLOAT_DTYPES, SAME)            \
    X(ATANH, atanh, 1, PH_FLOAT_DTYPES, SAME)            \
    X(FLOOR, floor, 1, PH_FLOAT_DTYPES, SAME)            \
    X(CEIL, ceil, 1, PH_FLOAT_DTYPES, SAME)              \
    X(ROUND, round, 1, PH_FLOAT_DTYPES, SAME)            \
    X(POW, pow, 2, PH_FLOAT_DTYPES, SAME)                \
    X(ATAN2, atan2, 2, PH_FLOAT_DTYPES, SAME)            \
    X(IS_NAN, is_nan, 1, PH_ALL_DTYPES, COMPARE)         \
    X(IS_FINITE, is_finite, 1, PH_ALL_DTYPES, COMPARE)   \
    X(EQUAL, equal, 2, PH_ALL_DTYPES, COMPARE)           \
    X(NOT_EQUAL, not_equal, 2, PH_ALL_DTYPES, COMPARE)   \
    X(LESS, less, 2, PH_ALL_DTYPES, COMPARE)             \
    X(LESS_EQUAL, less_equal, 2, PH_ALL_DTYPES, COMPARE) \
    X(LOGICAL_NOT, logical_not, 1, PH_BOOL_DTYPE, SAME)  \
    X(LOGICAL_AND, logical_and, 2, PH_BOOL_DTYPE, SAME)  \
    X(LOGICAL_OR, logical_or, 2, PH_BOOL_DTYPE, SAME)    \
    X(WHERE, where, 3, PH_ALL_DTYPES, SELECT)

#define DEFINE_ALL(NAME, name, arity, DTYPES, HOW) DTYPES(DEFINE_##HOW, name, arity)
SCALAR_FUNCTIONS(DEFINE_ALL)

#define ENTRIES(NAME, name, arity, DTYPES, HOW) DTYPES(ENTRY, NAME, name)
static ph_block_kernel *const scalar_kernels[PH_FUNCTION_COUNT][PH_DTYPE_COUNT] = {
    SCALAR_FUNCTIONS(ENTRIES)};

#define ARITY(NAME, name, arity, signature) arity,
static const int arities[] = {PH_FUNCTIONS(ARITY)};

PH_DECLARE_IN_SETS(const ph_vector_maps, ph_maps);

static ph_block_kernel *vector_kernel(const ph_cpu *cpu, const ph_map_args *args) {
    static const ph_vector_maps *const sets[] = PH_EACH_SET(ph_maps);
    const ph_vector_maps *maps = sets[ph_set_for(cpu, args->dtype)];
    switch (args->function) {
    case PH_ACTIVATE: return maps->activate[args->activation];
    case PH_ACTIVATE_GRAD: return maps->activate_grad[args->activation];
    default: return maps->functions[args->function];
    }
}

static double nanoseconds_each(ph_function function, bool vector) {
    if (!vector)
        return 1;
    return function >= PH_SQRT && function <= PH_ACTIVATE ? 0.3 : 0.08;
}

phot_status ph_cpu_map(ph_device *device, const ph_map_args *args) {
    ph_cpu *cpu = (ph_cpu *)device;
    ph_block_kernel *vector = ph_is_float(args->dtype) ? vector_kernel(cpu, args) : NULL;
    ph_walk walk = {vector ? vector : scalar_kernels[args->function][args->dtype],
                    nanoseconds_each(args->function, vector != NULL),
                    {args->out},
                    {NULL}};
    if (!walk.kernel)
        return PHOT_ERROR_DTYPE;
    ph_element numbers[3];
    for (int i = 0; i < arities[args->function]; i++) {
        walk.views[i + 1] = args->in[i];
        if (args->in[i])
            continue;
        bool is_condition = args->function == PH_WHERE && i == 0;
        numbers[i] = ph_element_of(is_condition ? PHOT_BOOL : args->dtype, args->number[i]);
        walk.numbers[i + 1] = &numbers[i];
    }
    ph_cpu_walk(cpu, &walk);
    return PHOT_OK;
}
