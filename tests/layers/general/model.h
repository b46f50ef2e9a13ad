/* A model with its parameters and state, for tests that just run one. */
#ifndef PH_TESTS_LAYERS_GENERAL_MODEL_H
#define PH_TESTS_LAYERS_GENERAL_MODEL_H

#include "tests/support/check.h"

typedef struct model {
    phot_layer *layer;
    phot_tree *params, *state;
} model;

static inline phot_tensor noise(phot_shape shape) {
    phot_rng rng = phot_rng_seed(5);
    return phot_randn(ctx, &rng, shape);
}

/* Sized for x. */
static inline model model_for(phot_layer *layer, phot_tensor x) {
    phot_rng rng = phot_rng_seed(1);
    phot_infer_sizes(layer, x);
    phot_tree *params = phot_init_params(layer, &rng);
    return (model){layer, params, phot_init_state(layer, &rng)};
}

static inline phot_output run(model m, phot_tensor x) {
    return phot_apply(m.layer, x, m.params, m.state);
}

/* What a fresh layer gives in training mode. */
static inline phot_tensor output_of(phot_layer *layer, phot_tensor x) {
    return run(model_for(layer, x), x).y;
}

#endif
