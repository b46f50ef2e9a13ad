#include "optim/schedule.h"

#include <math.h>

#include <phot/elementwise.h>

static phot_tensor cosine_factor(const void *options, phot_tensor step) {
    const phot_cosine_options *cosine = options;
    double steps = (double)cosine->steps, half_fall = (1 - cosine->final) / 2;
    phot_tensor angle = phot_mul(phot_minimum(step, steps), M_PI / steps);
    return phot_add(phot_mul(half_fall, phot_cos(angle)), 1 - half_fall);
}

static const phot_option cosine_options[] = {
    PHOT_OPTION(phot_cosine_options, steps, INT, .range = PHOT_POSITIVE,
                .help = "the length of the fall"),
    PHOT_OPTION(phot_cosine_options, final, REAL, .range = PHOT_NOT_NEGATIVE,
                .help = "the factor at its end"),
    {0},
};

static const ph_schedule_type cosine_type = {
    {"cosine", "half a cosine, from 1 down to `final`",
     PHOT_DEFAULTS(phot_cosine_options, PHOT_COSINE_DEFAULTS_), cosine_options},
    cosine_factor,
};

static const phot_descriptor *const types[] = {&cosine_type.about, NULL};
static const phot_descriptor *const *const groups[] = {types, NULL};

const ph_family ph_schedules = {"schedule", groups, sizeof(phot_schedule), NULL};

phot_schedule *phot_schedule_new(phot_context *ctx, const char *type, const void *options) {
    return ph_component_new(ctx, &ph_schedules, type, options);
}

void phot_schedule_defaults(phot_context *ctx, const char *type, void *options, size_t size) {
    ph_family_defaults(ctx, &ph_schedules, type, options, size);
}

phot_tensor phot_schedule_factor(const phot_schedule *schedule, phot_tensor step) {
    if (!schedule) {
        phot_fail(step.ctx, PHOT_ERROR_ARGUMENT, "the schedule is NULL");
        return (phot_tensor){step.ctx, 0};
    }
    const ph_schedule_type *type = PH_TYPE_OF(ph_schedule_type, schedule->base.about);
    phot_scope scope = phot_scope_begin(step.ctx);
    return phot_scope_return(scope,
                             type->factor(schedule->base.options, phot_cast(step, PHOT_F64)));
}
