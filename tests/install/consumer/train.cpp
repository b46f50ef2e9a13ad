/* Fits y = 3 x through the plain functions, as a caller without the C macros must. */
#include <phot/phot.h>

int main() {
    phot_context *ctx = phot_open();
    phot_rng rng = phot_rng_seed(1);
    phot_tensor x = phot_randn(ctx, &rng, PHOT_SHAPE(32, 1), nullptr);
    phot_batch batch = {x, phot_mul(x, phot_number(3))};

    phot_dense_options dense;
    phot_layer_defaults(ctx, "dense", &dense, sizeof dense);
    dense.in = dense.out = 1;
    phot_layer *model = phot_layer_new(ctx, "dense", &dense);

    phot_sgd_options sgd;
    phot_optimizer_defaults(ctx, "sgd", &sgd, sizeof sgd);
    sgd.lr = 0.1;
    phot_trainer_options options = {};
    options.size = sizeof options;
    options.loss = phot_loss_new(ctx, "mse", nullptr);
    phot_trainer *trainer = phot_trainer_new(model, phot_init_params(model, &rng), nullptr,
                                             phot_optimizer_new(ctx, "sgd", &sgd), &options);
    double loss = 1;
    for (int step = 0; step < 200; step++)
        loss = phot_item(phot_train_step(trainer, batch));

    int failed = phot_report(ctx, stderr);
    phot_close(ctx);
    return failed || !(loss < 1e-6);
}
