/* The definition of a type of loss. */
#ifndef PH_LOSSES_LOSS_H
#define PH_LOSSES_LOSS_H

#include <phot/loss.h>

#include "core/component.h"

typedef struct ph_loss_type {
    phot_descriptor about;
    phot_tensor (*apply)(const void *options, phot_tensor prediction, phot_tensor target);
    /* What the mean divides by. If NULL, the number of elements in the prediction. */
    phot_tensor (*weight)(const void *options, phot_tensor prediction, phot_tensor target);
} ph_loss_type;

struct phot_loss {
    ph_component base;
};

extern const ph_family ph_losses;

#endif
