/* Losses on class scores. */
#include "losses/loss.h"

static phot_tensor cross_entropy_apply(const void *options, phot_tensor logits,
                                       phot_tensor target) {
    const phot_cross_entropy_options *loss = options;
    return phot_softmax_cross_entropy(logits, target, loss->reduction);
}

static phot_tensor cross_entropy_weight(const void *options, phot_tensor logits,
                                        phot_tensor target) {
    (void)options, (void)target;
    double rows = (double)phot_count(logits) / (double)phot_dim(logits, -1);
    return phot_full(phot_context_of(logits), PHOT_SCALAR, rows, .like = logits);
}

static const phot_option cross_entropy_options[] = {
    PHOT_OPTION(phot_cross_entropy_options, reduction, CHOICE, .choices = PHOT_REDUCTION_NAMES,
                .help = "how to combine the terms"),
    {0},
};

static const ph_loss_type cross_entropy_type = {
    .about = {"cross_entropy", "the cross-entropy of softmax(logits)",
              PHOT_DEFAULTS(phot_cross_entropy_options, PHOT_LOSS_DEFAULTS_),
              cross_entropy_options},
    .apply = cross_entropy_apply,
    .weight = cross_entropy_weight,
};

const phot_descriptor *const ph_classification_losses[] = {&cross_entropy_type.about, NULL};
