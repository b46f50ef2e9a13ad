/* Losses on the difference between a prediction and its target. */
#include <phot/arrange.h>

#include "losses/loss.h"

/* A model with one output gives [n, 1], where its targets usually come as [n]. */
static phot_tensor shaped_like(phot_tensor prediction, phot_tensor target) {
    bool lacks_last_axis =
        phot_rank(prediction) == phot_rank(target) + 1 && phot_dim(prediction, -1) == 1;
    return lacks_last_axis ? phot_unsqueeze(target, -1) : target;
}

static phot_tensor mse_apply(const void *options, phot_tensor prediction, phot_tensor target) {
    const phot_mse_options *mse = options;
    return phot_squared_error(prediction, shaped_like(prediction, target), mse->reduction);
}

static const phot_option mse_options[] = {
    PHOT_OPTION(phot_mse_options, reduction, CHOICE, .choices = PHOT_REDUCTION_NAMES,
                .help = "how to combine the terms"),
    {0},
};

static const ph_loss_type mse_type = {
    .about = {"mse", "the squared error", PHOT_DEFAULTS(phot_mse_options, PHOT_LOSS_DEFAULTS_),
              mse_options},
    .apply = mse_apply,
};

const phot_descriptor *const ph_regression_losses[] = {&mse_type.about, NULL};
