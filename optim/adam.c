/* Adam (Kingma and Ba, 2015), as one kernel call over every parameter. */
#include "core/pool.h"
#include "optim/optimizer.h"

static void adam_init(const void *options, ph_tree *state, const ph_variable *variable) {
    (void)options;
    ph_moment_init(state, variable, "mean");
    ph_moment_init(state, variable, "variance");
}

static bool describe_leaf(ph_tree *state, const ph_variable *variable, ph_adam_leaf *leaf) {
    const ph_value *mean = ph_moment(state, variable, "mean");
    const ph_value *variance = ph_moment(state, variable, "variance");
    if (!mean || !variance)
        return false;
    const ph_view *param = &variable->param->view;
    const ph_value *gradient = variable->gradient;
    *leaf = (ph_adam_leaf){param->data, mean->view.data, variance->view.data, gradient->view.data,
                           .count = ph_shape_count(&param->shape)};
    if (gradient->kind == PH_ROWS) {
        leaf->gradient = gradient->parts[1]->view.data;
        leaf->rows = gradient->parts[0]->view.data;
        leaf->row_count = ph_shape_count(&gradient->parts[0]->view.shape);
        leaf->width = ph_lanes_of(&param->shape, 0, 1).inner;
    }
    return true;
}

static void adam_update(const void *options, const ph_update *update) {
    const phot_adam_options *adam = options;
    phot_context *ctx = update->site->ctx;
    ph_adam_leaf *leaves = ph_alloc_array(ctx, update->count, sizeof *leaves);
    bool ready = leaves != NULL;
    for (int64_t i = 0; ready && i < update->count; i++)
        ready = describe_leaf(update->state, &update->variables[i], &leaves[i]);
    ph_adam_args args = {.dtype = update->dtype,
                         .leaves = leaves,
                         .leaf_count = update->count,
                         .lr = adam->lr,
                         .beta1 = adam->beta1,
                         .beta2 = adam->beta2,
                         .eps = adam->eps,
                         .weight_decay = adam->weight_decay,
                         .lr_factor = update->lr_factor ? update->lr_factor->view.data : NULL,
                         .gate = update->gate->view.data,
                         .step = update->step->view.data};
    if (ready)
        PH_LAUNCH(update->site, adam, &args, "adam");
    ph_free(ctx, leaves, (size_t)update->count * sizeof *leaves);
}

#define OPTION(field, ...) PHOT_OPTION(phot_adam_options, field, REAL, __VA_ARGS__)
static const phot_option adam_options[] = {
    OPTION(lr, .range = PHOT_NOT_NEGATIVE, .help = "the learning rate"),
    OPTION(beta1, .range = PHOT_BELOW_ONE, .help = "the decay of the gradient's mean"),
    OPTION(beta2, .range = PHOT_BELOW_ONE, .help = "the decay of its mean square"),
    OPTION(eps, .range = PHOT_NOT_NEGATIVE, .help = "added to the denominator"),
    OPTION(weight_decay, .range = PHOT_NOT_NEGATIVE,
           .help = "adds this times the parameter to the gradient"),
    {0},
};

const ph_optimizer_type ph_adam_type = {
    {"adam", "steps scaled by running moments of the gradient",
     PHOT_DEFAULTS(phot_adam_options, PHOT_ADAM_DEFAULTS_), adam_options},
    adam_init,
    adam_update,
};
