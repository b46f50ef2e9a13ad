/* An optimiser under a schedule. The factor is computed where the step count lives. */
#include <phot/elementwise.h>

#include "optim/optimizer.h"

static void scheduled_init(const void *options, ph_tree *state, const ph_variable *variable) {
    const phot_optimizer *inner = ((const phot_scheduled_options *)options)->optimizer;
    ph_optimizer_type_of(inner)->init(inner->base.options, state, variable);
}

static void scheduled_update(const void *options, const ph_update *update) {
    const phot_scheduled_options *scheduled = options;
    phot_context *ctx = update->site->ctx;
    phot_tensor factor = phot_schedule_factor(scheduled->schedule, ph_share(ctx, update->step));
    if (update->lr_factor)
        factor = phot_mul(factor, ph_share(ctx, update->lr_factor));
    ph_update scaled = *update;
    scaled.lr_factor = ph_array_of(factor, "a schedule");
    if (scaled.lr_factor)
        ph_optimizer_type_of(scheduled->optimizer)
            ->update(scheduled->optimizer->base.options, &scaled);
}

static const phot_option scheduled_options[] = {
    PHOT_OPTION(phot_scheduled_options, optimizer, OPTIMIZER, .range = PHOT_REQUIRED,
                .help = "the optimiser whose rate changes"),
    PHOT_OPTION(phot_scheduled_options, schedule, SCHEDULE, .range = PHOT_REQUIRED,
                .help = "the factor on that rate"),
    {0},
};

const ph_optimizer_type ph_scheduled_type = {
    {"scheduled", "an optimiser with a schedule on its learning rate",
     PHOT_DEFAULTS(phot_scheduled_options, (.optimizer = NULL)), scheduled_options},
    scheduled_init,
    scheduled_update,
};

phot_optimizer *phot_scheduled(phot_optimizer *optimizer, phot_schedule *schedule) {
    phot_scheduled_options options = {sizeof options, optimizer, schedule};
    return optimizer ? phot_optimizer_new(optimizer->base.object.ctx, "scheduled", &options) : NULL;
}
