/* A context for each test, and assertions about tensors and errors. */
#ifndef PH_TESTS_SUPPORT_CHECK_H
#define PH_TESTS_SUPPORT_CHECK_H

#include <criterion/criterion.h>
#include <math.h>

#include <phot/phot.h>

/* Open during each test of a suite declared with CONTEXT_SUITE. An error left in it fails the test.
 */
extern phot_context *ctx;
void open_context(void);
void close_context(void);
#define CONTEXT_SUITE(name) TestSuite(name, .init = open_context, .fini = close_context)

/* A host tensor from literal values: F32(PHOT_SHAPE(2), 1, 2). */
phot_tensor literal(phot_dtype dtype, phot_shape shape, const double *values, size_t count);
#define VALUES(...) (const double[]){__VA_ARGS__}, sizeof(double[]){__VA_ARGS__} / sizeof(double)
#define F32(shape, ...) literal(PHOT_F32, shape, VALUES(__VA_ARGS__))
#define F64(shape, ...) literal(PHOT_F64, shape, VALUES(__VA_ARGS__))
#define I64(shape, ...) literal(PHOT_I64, shape, VALUES(__VA_ARGS__))
#define BOOLS(shape, ...) literal(PHOT_BOOL, shape, VALUES(__VA_ARGS__))

typedef struct source_line {
    const char *file;
    int line;
} source_line;
#define HERE ((source_line){__FILE__, __LINE__})

/* Same shape, and each |actual - expected| <= tolerance * (1 + |expected|). NaN matches NaN. */
void check_close(source_line at, phot_tensor actual, phot_tensor expected, double tolerance);
#define expect_close(...) check_close(HERE, __VA_ARGS__)
#define expect_equal(actual, expected) check_close(HERE, actual, expected, 0)

/* The same for row-major values in any shape: expect_values(x, 1e-6, 1, 2, 3). */
void check_values(source_line at, phot_tensor actual, double tolerance, const double *values,
                  size_t count);
#define expect_values(actual, tolerance, ...) \
    check_values(HERE, actual, tolerance, VALUES(__VA_ARGS__))

/* The same for every leaf of `expected`. */
void check_tree_close(source_line at, const phot_tree *actual, const phot_tree *expected,
                      double tolerance);
#define expect_tree_close(...) check_tree_close(HERE, __VA_ARGS__)

/* The context has this error, with each of the words in its message. Clears it. */
void check_error(source_line at, phot_status status, const char *const *words);
#define expect_error(status, ...) \
    check_error(HERE, status, (const char *const[]){__VA_ARGS__, NULL})

void check_ok(source_line at);
#define expect_ok() check_ok(HERE)

#endif
