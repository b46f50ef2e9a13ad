#include "core/ops/spatial/spatial.h"

const ph_op *const ph_spatial_ops[] = {
    &ph_conv_ops[PH_IMAGE], &ph_conv_ops[PH_FEATURES], &ph_conv_ops[PH_WEIGHT],
    &ph_fused_conv_op,      &ph_max_pool_op,           &ph_pool_winners_op,
    &ph_mean_pool_op,       &ph_mean_unpool_op,        NULL,
};
