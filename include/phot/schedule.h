/* Schedules: a factor on the learning rate, as a function of the number of steps taken. */
#ifndef PHOT_SCHEDULE_H
#define PHOT_SCHEDULE_H

#include <phot/descriptor.h>
#include <phot/tensor.h>

PHOT_BEGIN_DECLS

typedef struct phot_schedule phot_schedule;

/** A schedule by its name in the config, as phot_layer_new makes a layer. */
phot_schedule *phot_schedule_new(phot_context *ctx, const char *type, const void *options);

/** Fills an options struct of `size` bytes with the defaults of a type of schedule. */
void phot_schedule_defaults(phot_context *ctx, const char *type, void *options, size_t size);

/** The factor, in f64, after `step` steps. `step` is a tensor of any shape, dtype and device. */
phot_tensor phot_schedule_factor(const phot_schedule *schedule, phot_tensor step);

/** phot_cosine: half a cosine from 1 down to `final` over `steps` steps, and then `final`. */
typedef struct phot_cosine_options {
    size_t size;
    int64_t steps;
    double final;
} phot_cosine_options;

#define PHOT_COSINE_DEFAULTS_ (.final = 0)
#define phot_cosine(...) \
    PHOT_NEW(phot_schedule_new, "cosine", phot_cosine_options, PHOT_COSINE_DEFAULTS_, __VA_ARGS__, )

PHOT_END_DECLS

#endif
