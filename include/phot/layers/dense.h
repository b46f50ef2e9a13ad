/* Dense layers. */
#ifndef PHOT_LAYERS_DENSE_H
#define PHOT_LAYERS_DENSE_H

#include <phot/initializer.h>
#include <phot/layer.h>

PHOT_BEGIN_DECLS

/**
 * phot_dense: activation(x weight + bias), as one fused op.
 *
 * Input       [..., in], or a one-hot of `in` classes
 * Output      [..., out]
 * Parameters  weight [in, out], bias [out]
 */
typedef struct phot_dense_options {
    size_t size;
    int64_t in; /**< zero leaves it to phot_infer_sizes */
    int64_t out;
    bool bias;
    phot_activation activation;
    phot_initializer init_weight, init_bias;
} phot_dense_options;

#define PHOT_DENSE_DEFAULTS_ (.bias = true)
#define phot_dense(...) \
    PHOT_NEW(phot_layer_new, "dense", phot_dense_options, PHOT_DENSE_DEFAULTS_, __VA_ARGS__, )

PHOT_END_DECLS

#endif
