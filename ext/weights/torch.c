/* What PyTorch calls each layer's weights, and the order in which it keeps their axes. */
#include <string.h>

#include "core/path.h"
#include "ext/files/scoped.h"
#include "ext/weights/binding.h"
#include "layers/layer.h"

static void transpose(ph_binding *binding) {
    phot_shape shape = binding->shape;
    binding->split = shape;
    binding->order = PHOT_SHAPE(1, 0);
    binding->shape = PHOT_SHAPE(shape.dims[1], shape.dims[0]);
}

static void walk(ph_bindings *bindings, const phot_layer *layer, const ph_path *path) {
    for (int64_t i = 0; i < layer->child_count; i++)
        walk(bindings, layer->children[i].layer,
             ph_path_join(bindings->ctx, path, layer->children[i].name));
    if (strcmp(layer->base.about->name, "dense") != 0)
        return;
    const ph_path *weight = ph_path_join(bindings->ctx, path, "weight");
    for (ph_binding *b = bindings->items; b < bindings->items + bindings->count; b++)
        if (weight && b->path == weight->text && b->shape.rank == 2)
            transpose(b);
}

void ph_bind_to_torch(ph_bindings *bindings, const phot_layer *model) {
    if (bindings->count)
        walk(bindings, model, NULL);
}
