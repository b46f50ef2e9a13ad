/* Layers made of other layers. */
#ifndef PHOT_LAYERS_CONTAINERS_H
#define PHOT_LAYERS_CONTAINERS_H

#include <phot/layer.h>

PHOT_BEGIN_DECLS

/** The options of a container that has only its children. */
typedef struct phot_chain_options {
    size_t size;
    phot_layer *const *layers; /**< ending in NULL */
} phot_chain_options;

/**
 * phot_chain(ctx, layer...): each layer's output is the next one's input.
 *
 * Parameters and state  each child's, below its name or else layer_1, layer_2... by position
 */
#define phot_chain(ctx, ...)                                       \
    PHOT_CALL_(phot_layer_new, (ctx, "chain"), phot_chain_options, \
               .layers = PHOT_LAYERS(__VA_ARGS__))

/** A list of layers, as an option's value. */
#define PHOT_LAYERS(...) ((phot_layer *const[]){__VA_ARGS__, NULL})

PHOT_END_DECLS

#endif
