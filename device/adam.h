/* The numbers that all the elements of one Adam step share. formulas.h has the update itself. */
#ifndef PH_DEVICE_ADAM_H
#define PH_DEVICE_ADAM_H

#include <math.h>

#include "device/inline.h"
#include "device/kernels.h"

typedef struct ph_adam_rates {
    double gradient_decay; /* how much of a weight joins its gradient */
    double weight_kept;    /* what decoupled decay leaves of a weight */
    double beta1, beta2, eps;
    double step_size;       /* the learning rate over the mean's bias correction */
    double root_correction; /* one over the root of the variance's bias correction */
} ph_adam_rates;

PH_SHARED double ph_whole_power(double base, int64_t exponent) {
    double power = 1;
    for (; exponent > 0 && base > 1e-30; exponent >>= 1) {
        power *= exponent & 1 ? base : 1;
        base *= base;
    }
    return exponent > 0 ? 0 : power; /* too small to show beside one, and slow if subnormal */
}

/* For the step numbered `step`, from one. Reads `lr_factor`, so it must run on the device. */
PH_SHARED ph_adam_rates ph_adam_rates_at(const ph_adam_args *args, int64_t step) {
    double lr = args->lr * (args->lr_factor ? *args->lr_factor : 1);
    ph_adam_rates rates;
    rates.gradient_decay = args->decoupled ? 0 : args->weight_decay;
    rates.weight_kept = args->decoupled ? 1 - lr * args->weight_decay : 1;
    rates.beta1 = args->beta1;
    rates.beta2 = args->beta2;
    rates.eps = args->eps;
    rates.step_size = lr / (1 - ph_whole_power(args->beta1, step));
    rates.root_correction = 1 / sqrt(1 - ph_whole_power(args->beta2, step));
    return rates;
}

#endif
