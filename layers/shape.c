#include <phot/phot.h>

static phot_tensor flatten_apply(phot_frame *frame, phot_tensor x) {
    (void)frame;
    phot_shape shape = phot_shape_of(x);
    int64_t features = 1;
    for (int64_t axis = 1; axis < shape.rank; axis++)
        features *= shape.dims[axis];
    return shape.rank == 2 ? x : phot_reshape(x, PHOT_SHAPE(phot_dim(x, 0), features));
}

static const phot_layer_type flatten_type = {
    .size = sizeof(phot_layer_type),
    .about = {.name = "flatten", .help = "makes each sample a vector"},
    .apply = flatten_apply,
};

const phot_descriptor *const ph_shape_layers[] = {&flatten_type.about, NULL};
