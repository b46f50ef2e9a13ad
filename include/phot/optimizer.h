/* Optimisers: rules that update any tree from its gradient. Their state is a tree too. */
#ifndef PHOT_OPTIMIZER_H
#define PHOT_OPTIMIZER_H

#include <phot/schedule.h>
#include <phot/tree.h>

PHOT_BEGIN_DECLS

typedef struct phot_optimizer phot_optimizer;

/** An optimiser by its name in the config, as phot_layer_new makes a layer. */
phot_optimizer *phot_optimizer_new(phot_context *ctx, const char *type, const void *options);

/** Fills an options struct of `size` bytes with the defaults of a type of optimiser. */
void phot_optimizer_defaults(phot_context *ctx, const char *type, void *options, size_t size);

/**
 * Fresh state for `params`, on their device: the i64 leaf "step", and the rule's arrays below each
 * parameter's path. The parameters share one dtype and device, and no memory unless they are tied.
 */
phot_tree *phot_optimizer_init(const phot_optimizer *optimizer, const phot_tree *params);

/**
 * In place: takes one step on `params` and `state`, or changes nothing if a gradient is not finite.
 * Returns a bool scalar that says whether it took the step.
 */
phot_tensor phot_optimizer_update(const phot_optimizer *optimizer, phot_tree *state,
                                  phot_tree *params, const phot_tree *gradients);

/** phot_adam: Adam, in one pass over all the parameters. State: `mean` and `variance`. */
typedef struct phot_adam_options {
    size_t size;
    double lr, beta1, beta2, eps;
    double weight_decay; /**< added to the gradient, times the parameter */
} phot_adam_options;

#define PHOT_ADAM_DEFAULTS_ (.lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8)
#define phot_adam(...) \
    PHOT_NEW(phot_optimizer_new, "adam", phot_adam_options, PHOT_ADAM_DEFAULTS_, __VA_ARGS__, )

/** The options of the optimiser "scheduled", which phot_scheduled makes. */
typedef struct phot_scheduled_options {
    size_t size;
    phot_optimizer *optimizer;
    phot_schedule *schedule;
} phot_scheduled_options;

/** `optimizer` with its learning rate multiplied by the schedule's factor. */
phot_optimizer *phot_scheduled(phot_optimizer *optimizer, phot_schedule *schedule);

PHOT_END_DECLS

#endif
