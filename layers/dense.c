#include <phot/phot.h>

static void dense_infer(void *options, phot_tensor x) {
    phot_dense_options *dense = options;
    if (dense->in == 0)
        dense->in = phot_dim(x, -1);
}

static void dense_init(phot_frame *frame, phot_rng *rng) {
    phot_context *ctx = phot_frame_context(frame);
    const phot_dense_options *dense = phot_frame_options(frame);
    int64_t in = dense->in, out = dense->out;
    if (in == 0)
        phot_fail(ctx, PHOT_ERROR_ARGUMENT,
                  "its input size is unknown; set `in`, or call phot_infer_sizes");
    phot_set_param(frame, "weight",
                   phot_initialize(ctx, rng, dense->init_weight, PHOT_SHAPE(in, out), in, out));
    if (dense->bias)
        phot_set_param(frame, "bias",
                       phot_initialize(ctx, rng, dense->init_bias, PHOT_SHAPE(out), in, out));
}

static phot_tensor dense_apply(phot_frame *frame, phot_tensor x) {
    const phot_dense_options *dense = phot_frame_options(frame);
    phot_tensor weight = phot_param(frame, "weight");
    phot_tensor bias = dense->bias ? phot_param(frame, "bias") : PHOT_NONE;
    return phot_linear(x, weight, bias, dense->activation);
}

#define OPTION(...) PHOT_OPTION(phot_dense_options, __VA_ARGS__)
static const phot_option dense_options[] = {
    OPTION(in, INT, .range = PHOT_NOT_NEGATIVE, .help = "input features; 0 infers them"),
    OPTION(out, INT, .range = PHOT_POSITIVE, .help = "output features"),
    OPTION(activation, CHOICE, .choices = PHOT_ACTIVATION_NAMES, .help = "applied to the output"),
    OPTION(bias, BOOL, .help = "whether to add a bias"),
    OPTION(init_weight, CHOICE, .choices = PHOT_INITIALIZER_NAMES,
           .help = "how to draw the weight"),
    OPTION(init_bias, CHOICE, .choices = PHOT_INITIALIZER_NAMES, .help = "how to draw the bias"),
    {0},
};

static const phot_layer_type dense_type = {
    .size = sizeof(phot_layer_type),
    .about = {"dense", "activation(x weight + bias)",
              PHOT_DEFAULTS(phot_dense_options, PHOT_DENSE_DEFAULTS_), dense_options},
    .infer = dense_infer,
    .init_params = dense_init,
    .apply = dense_apply,
};

const phot_descriptor *const ph_dense_layers[] = {&dense_type.about, NULL};
