/* The definition of a type of optimiser. */
#ifndef PH_OPTIM_OPTIMIZER_H
#define PH_OPTIM_OPTIMIZER_H

#include <phot/optimizer.h>

#include "core/component.h"
#include "core/tree.h"

/* One parameter, contiguous, and its gradient: contiguous too, or PH_ROWS. */
typedef struct ph_variable {
    const ph_path *path;
    ph_value *param, *gradient;
} ph_variable;

/* One step. The scalars are on the parameters' device, so that the host never waits for it. */
typedef struct ph_update {
    ph_site *site;
    phot_dtype dtype;
    const ph_variable *variables;
    int64_t count;
    ph_tree *state;
    ph_value *step;      /* i64: the steps taken so far. The rule advances it */
    ph_value *gate;      /* bool: if false, nothing may change */
    ph_value *lr_factor; /* f64, or NULL */
} ph_update;

typedef struct ph_optimizer_type {
    phot_descriptor about;
    /* Adds the rule's state for one parameter, below that parameter's path. */
    void (*init)(const void *options, ph_tree *state, const ph_variable *variable);
    /* Checks everything before it writes anything. */
    void (*update)(const void *options, const ph_update *update);
} ph_optimizer_type;

struct phot_optimizer {
    ph_component base;
};

extern const ph_family ph_optimizers;

static inline const ph_optimizer_type *ph_optimizer_type_of(const phot_optimizer *optimizer) {
    return PH_TYPE_OF(ph_optimizer_type, optimizer->base.about);
}

/* Adds an array of zeros like the parameter to the state, under `name`. */
void ph_moment_init(ph_tree *state, const ph_variable *variable, const char *name);
/* That array, about to be written. NULL, with the error set, if it is missing or misshapen. */
ph_value *ph_moment(ph_tree *state, const ph_variable *variable, const char *name);

/* phot_optimizer_update, also skipping the step if `loss` (which may be none) is not finite. */
phot_tensor ph_optimizer_step(const phot_optimizer *optimizer, ph_tree *state, ph_tree *params,
                              ph_tree *gradients, phot_tensor loss);

#endif
