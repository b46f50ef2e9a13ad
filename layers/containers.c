#include <phot/phot.h>

static phot_tensor chain_apply(phot_frame *frame, phot_tensor x) {
    phot_scope scope = phot_scope_begin(phot_frame_context(frame));
    for (int64_t i = 0; i < phot_child_count(frame); i++)
        x = phot_scope_renew(scope, phot_apply_child(frame, i, x));
    return phot_scope_return(scope, x);
}

static const phot_option chain_options[] = {
    PHOT_OPTION(phot_chain_options, layers, LAYERS, .help = "the layers, in order"),
    {0},
};

static const phot_layer_type chain_type = {
    .size = sizeof(phot_layer_type),
    .about = {"chain", "each layer's output is the next one's input",
              PHOT_DEFAULTS(phot_chain_options, (.layers = NULL)), chain_options},
    .apply = chain_apply,
};

const phot_descriptor *const ph_container_layers[] = {&chain_type.about, NULL};
