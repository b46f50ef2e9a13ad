/* Layers that only rearrange their input. */
#ifndef PHOT_LAYERS_SHAPE_H
#define PHOT_LAYERS_SHAPE_H

#include <phot/layer.h>

PHOT_BEGIN_DECLS

/**
 * phot_flatten(ctx): makes each sample a vector.
 *
 * Input   [batch, ...]
 * Output  [batch, features]
 */
#define phot_flatten(ctx) phot_layer_new(ctx, "flatten", NULL)

PHOT_END_DECLS

#endif
