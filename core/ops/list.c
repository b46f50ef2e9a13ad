/* The list of ops. The tests check every one that is in it. */
#include "core/ops/ops.h"

/* Each of these families is listed beside its ops. */
extern const ph_op *const ph_spatial_ops[], *const ph_norm_ops[], *const ph_sequence_ops[];

static const ph_op *const array_ops[] = {
    &ph_identity_op,
    &ph_stop_gradient_op,
    &ph_reshape_op,
    &ph_permute_op,
    &ph_broadcast_op,
    &ph_slice_op,
    &ph_place_op,
    &ph_concat_op,
    &ph_cast_op,
    &ph_transfer_op,
    &ph_sum_op,
    &ph_extremum_op,
    &ph_arg_extremum_op,
    &ph_cumsum_op,
    &ph_to_index_op,
    &ph_gather_op,
    &ph_scatter_add_op,
    &ph_matmul_op,
    &ph_dense_op,
    &ph_squared_error_op,
    &ph_cross_entropy_op,
    &ph_custom_op,
    NULL,
};

static const ph_op *const *const families[] = {array_ops, ph_spatial_ops, ph_norm_ops,
                                               ph_sequence_ops};

const ph_op *ph_op_at(size_t index) {
    if (index < PH_FUNCTION_COUNT)
        return &ph_elementwise_ops[index];
    index -= PH_FUNCTION_COUNT;
    for (size_t family = 0; family < sizeof families / sizeof families[0]; family++)
        for (const ph_op *const *op = families[family]; *op; op++)
            if (index-- == 0)
                return *op;
    return NULL;
}
