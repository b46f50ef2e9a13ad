#include <math.h>

#include <phot/elementwise.h>
#include <phot/initializer.h>

static phot_tensor uniform(phot_context *ctx, phot_rng *rng, phot_shape shape, double bound) {
    return phot_sub(phot_mul(2 * bound, phot_rand(ctx, rng, shape)), bound);
}

static phot_tensor normal(phot_context *ctx, phot_rng *rng, phot_shape shape, double deviation) {
    return phot_mul(deviation, phot_randn(ctx, rng, shape));
}

static phot_tensor draw(phot_context *ctx, phot_rng *rng, phot_initializer initializer,
                        phot_shape shape, double in, double out) {
    switch (initializer) {
    case PHOT_FAN_IN_UNIFORM: return uniform(ctx, rng, shape, sqrt(1 / in));
    case PHOT_GLOROT_UNIFORM: return uniform(ctx, rng, shape, sqrt(6 / (in + out)));
    case PHOT_GLOROT_NORMAL: return normal(ctx, rng, shape, sqrt(2 / (in + out)));
    case PHOT_KAIMING_UNIFORM: return uniform(ctx, rng, shape, sqrt(6 / in));
    case PHOT_KAIMING_NORMAL: return normal(ctx, rng, shape, sqrt(2 / in));
    case PHOT_NORMAL: return phot_randn(ctx, rng, shape);
    case PHOT_ZEROS: return phot_zeros(ctx, shape);
    case PHOT_ONES: return phot_ones(ctx, shape);
    }
    phot_fail(ctx, PHOT_ERROR_ARGUMENT, "%d is not an initialiser", (int)initializer);
    return PHOT_NONE;
}

phot_tensor phot_initialize(phot_context *ctx, phot_rng *rng, phot_initializer initializer,
                            phot_shape shape, int64_t fan_in, int64_t fan_out) {
    phot_scope scope = phot_scope_begin(ctx);
    double in = fmax((double)fan_in, 1), out = fmax((double)fan_out, 1);
    return phot_scope_return(scope, draw(ctx, rng, initializer, shape, in, out));
}
