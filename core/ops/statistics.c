/* Reductions that are written with other ops. */
#include <phot/derivative.h>

#include "core/ops/ops.h"

/* Begins the function's scope, after checking that x is an array of the kind that it takes. */
static phot_scope begin(phot_tensor x, bool floats, const char *who) {
    const ph_value *array = ph_array_of(x, who);
    if (array && floats && !ph_is_float(array->view.dtype))
        phot_fail(x.ctx, PHOT_ERROR_DTYPE,
                  "%s(%s): it takes floats; convert with phot_cast(x, PHOT_F32)", who,
                  ph_describe(array).text);
    else if (array && !floats && array->view.dtype != PHOT_BOOL)
        phot_fail(x.ctx, PHOT_ERROR_DTYPE,
                  "%s(%s): it takes bools; compare first, as in phot_not_equal(x, 0)", who,
                  ph_describe(array).text);
    return phot_scope_begin(x.ctx);
}

static phot_axes kept(phot_axes axes) {
    axes.keep = true;
    return axes;
}

/* How many elements of x go into each element of its reduction. */
static double terms(phot_tensor x, phot_tensor reduced) {
    int64_t results = phot_count(reduced), each = results ? phot_count(x) / results : 1;
    return (double)each;
}

phot_tensor phot_mean(phot_tensor x, phot_axes axes) {
    phot_scope scope = begin(x, true, "mean");
    phot_tensor sum = phot_sum(x, axes);
    return phot_scope_return(scope, phot_div(sum, terms(x, sum)));
}

phot_tensor phot_variance(phot_tensor x, phot_axes axes, int correction) {
    phot_scope scope = begin(x, true, "variance");
    phot_tensor sum = phot_sum(phot_square(phot_sub(x, phot_mean(x, kept(axes)))), axes);
    double freedom = terms(x, sum) - correction;
    return phot_scope_return(scope, phot_div(sum, freedom > 0 ? freedom : 0));
}

phot_tensor phot_norm(phot_tensor x, phot_axes axes) {
    phot_scope scope = begin(x, true, "norm");
    phot_tensor sum = phot_sum(phot_square(x), axes), zero = phot_equal(sum, 0);
    /* The inner `where` keeps the root's infinite slope at zero out of the backward pass. */
    return phot_scope_return(scope, phot_where(zero, 0, phot_sqrt(phot_where(zero, 1, sum))));
}

/* What to subtract before exponentiating. It cancels exactly, so it counts as a constant. */
static phot_tensor shift_for_exp(phot_tensor x, phot_axes axes) {
    if (phot_count(x) == 0)
        return phot_sum(phot_stop_gradient(x), kept(axes));
    phot_tensor largest = phot_max(phot_stop_gradient(x), kept(axes));
    return phot_where(phot_is_finite(largest), largest, 0);
}

phot_tensor phot_logsumexp(phot_tensor x, phot_axes axes) {
    phot_scope scope = begin(x, true, "logsumexp");
    phot_tensor shift = shift_for_exp(x, axes);
    phot_tensor rest = phot_log(phot_sum(phot_exp(phot_sub(x, shift)), axes));
    return phot_scope_return(scope, phot_add(rest, phot_reshape(shift, phot_shape_of(rest))));
}

phot_tensor phot_softmax(phot_tensor x, int axis) {
    phot_scope scope = begin(x, true, "softmax");
    phot_tensor weights = phot_exp(phot_sub(x, shift_for_exp(x, PHOT_AXES(axis))));
    return phot_scope_return(scope, phot_div(weights, phot_sum(weights, PHOT_KEEP_AXES(axis))));
}

/* Not x - logsumexp(x): adding the shift back would round away the answer for large logits. */
phot_tensor phot_log_softmax(phot_tensor x, int axis) {
    phot_scope scope = begin(x, true, "log_softmax");
    phot_tensor shifted = phot_sub(x, shift_for_exp(x, PHOT_AXES(axis)));
    phot_tensor total = phot_sum(phot_exp(shifted), PHOT_KEEP_AXES(axis));
    return phot_scope_return(scope, phot_sub(shifted, phot_log(total)));
}

phot_tensor phot_any(phot_tensor x, phot_axes axes) {
    phot_scope scope = begin(x, false, "any");
    return phot_scope_return(scope, phot_greater(phot_sum(x, axes), 0));
}

phot_tensor phot_all(phot_tensor x, phot_axes axes) {
    phot_scope scope = begin(x, false, "all");
    return phot_scope_return(scope, phot_equal(phot_sum(phot_logical_not(x), axes), 0));
}
