/* Copies, casts and fills. */
#include "device/cpu/entries.h"
#include "device/cpu/walk.h"
#include "device/scalar.h"

/* The first two loops are there for the compiler to vectorise. */
#define DEFINE_CAST(TO, to, from, convert)                                       \
    static void from##_as_##to(const ph_block *block) {                          \
        const ph_block b = *block;                                               \
        for (int64_t row = 0; row < b.rows; row++) {                             \
            ph_##to *out = (ph_##to *)b.data[0] + row * b.stride[0];             \
            const from *in = (const from *)b.data[1] + row * b.stride[1];        \
            if (b.step[0] == 1 && b.step[1] == 1) {                              \
                for (int64_t i = 0; i < b.columns; i++)                          \
                    out[i] = ph_##to##_##convert(in[i]);                         \
            } else if (b.step[0] == 1 && b.step[1] == 0) {                       \
                ph_##to value = ph_##to##_##convert(*in);                        \
                for (int64_t i = 0; i < b.columns; i++)                          \
                    out[i] = value;                                              \
            } else {                                                             \
                for (int64_t i = 0; i < b.columns; i++)                          \
                    out[i * b.step[0]] = ph_##to##_##convert(in[i * b.step[1]]); \
            }                                                                    \
        }                                                                        \
    }
PH_ALL_DTYPES(DEFINE_CAST, ph_f32, from_float)
PH_ALL_DTYPES(DEFINE_CAST, ph_f64, from_float)
PH_ALL_DTYPES(DEFINE_CAST, ph_i64, from_integer)
/* Narrow integers are exact as doubles, and unlike i64 those convert a vector at a time. */
#define DEFINE_NARROW_CASTS(from)                      \
    PH_FLOAT_DTYPES(DEFINE_CAST, from, from_float)     \
    PH_INTEGER_DTYPES(DEFINE_CAST, from, from_integer) \
    PH_BOOL_DTYPE(DEFINE_CAST, from, from_integer)
DEFINE_NARROW_CASTS(ph_i32)
DEFINE_NARROW_CASTS(ph_u8)

#define CAST(TO, to, from) [PHOT_##TO] = from##_as_##to,
static ph_block_kernel *const casts[PH_DTYPE_COUNT][PH_DTYPE_COUNT] = {
    [PHOT_F32] = {PH_ALL_DTYPES(CAST, ph_f32)}, [PHOT_F64] = {PH_ALL_DTYPES(CAST, ph_f64)},
    [PHOT_I64] = {PH_ALL_DTYPES(CAST, ph_i64)}, [PHOT_I32] = {PH_ALL_DTYPES(CAST, ph_i32)},
    [PHOT_U8] = {PH_ALL_DTYPES(CAST, ph_u8)},   [PHOT_BOOL] = {PH_ALL_DTYPES(CAST, ph_u8)},
};

phot_status ph_cpu_copy(ph_device *device, const ph_copy_args *args) {
    phot_dtype to = args->out->dtype, from = args->in ? args->in->dtype : to;
    ph_element number = ph_element_of(to, args->in ? 0 : args->number);
    ph_cpu_walk((ph_cpu *)device,
                &(ph_walk){casts[from][to], 0.1, {args->out, args->in}, {NULL, &number}});
    return PHOT_OK;
}

/* Whole numbers are counted as integers, which stay exact beyond 2^53. */
#define RAMP_CASE(DTYPE, t, whole)                                                      \
    case PHOT_##DTYPE:                                                                  \
        for (int64_t i = 0; i < args->count; i++)                                       \
            ((ph_##t *)args->out)[i] =                                                  \
                (whole) ? ph_##t##_from_integer(ph_i64_add(start, ph_i64_mul(i, step))) \
                        : ph_##t##_from_float(args->start + (double)i * args->step);    \
        break;

phot_status ph_cpu_ramp(ph_device *device, const ph_ramp_args *args) {
    (void)device;
    int64_t start = ph_i64_from_float(args->start), step = ph_i64_from_float(args->step);
    bool whole =
        args->dtype == PHOT_I64 && (double)start == args->start && (double)step == args->step;
    switch (args->dtype) { PH_ALL_DTYPES(RAMP_CASE, whole) }
    return PHOT_OK;
}
