/* Losses: functions from a model's output and a target to the number that training lowers. */
#ifndef PHOT_LOSS_H
#define PHOT_LOSS_H

#include <phot/criteria.h>
#include <phot/descriptor.h>

PHOT_BEGIN_DECLS

typedef struct phot_loss phot_loss;

/** A loss by its name in the config, as phot_layer_new makes a layer. */
phot_loss *phot_loss_new(phot_context *ctx, const char *type, const void *options);

/** Fills an options struct of `size` bytes with the defaults of a type of loss. */
void phot_loss_defaults(phot_context *ctx, const char *type, void *options, size_t size);

/** The loss of a batch. */
phot_tensor phot_loss_apply(const phot_loss *loss, phot_tensor prediction, phot_tensor target);

/**
 * What a mean loss divides by for this batch, as a scalar like the loss. Weighting each batch's
 * loss by it gives the loss over all their rows.
 */
phot_tensor phot_loss_weight(const phot_loss *loss, phot_tensor prediction, phot_tensor target);

/** The names of the reductions in a config, as an option's `choices`. */
#define PHOT_REDUCTION_NAMES ((const char *const[]){"mean", "sum", "none", NULL})

/** phot_mse: the squared error. Shapes must match, but for [n, 1] against a target of [n]. */
typedef struct phot_mse_options {
    size_t size;
    phot_reduction reduction;
    int32_t reserved;
} phot_mse_options;

#define PHOT_LOSS_DEFAULTS_ (.reduction = PHOT_MEAN)
#define phot_mse(...) \
    PHOT_NEW(phot_loss_new, "mse", phot_mse_options, PHOT_LOSS_DEFAULTS_, __VA_ARGS__, )

/** phot_cross_entropy: takes logits, and labels, a one-hot or probabilities. */
typedef struct phot_cross_entropy_options {
    size_t size;
    phot_reduction reduction;
    int32_t reserved;
} phot_cross_entropy_options;

#define phot_cross_entropy(...)                                                               \
    PHOT_NEW(phot_loss_new, "cross_entropy", phot_cross_entropy_options, PHOT_LOSS_DEFAULTS_, \
             __VA_ARGS__, )

PHOT_END_DECLS

#endif
