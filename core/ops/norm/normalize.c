/* Every normalisation as one op, with its backward pass beside it. */
#include <inttypes.h>

#include <phot/derivative.h>
#include <phot/norm.h>

#include "core/ops/ops.h"
#include "device/norm.h"

/* What the moments are taken over. */
typedef enum extent {
    EACH_ROW,
    EACH_ROW_ABOUT_ZERO,
    EACH_GROUP,
    EACH_CHANNEL, /* these come as operands, from the moments op, but count as functions of x */
    GIVEN         /* as operands in their own right */
} extent;

/* x is the first operand. Those of the others that a call has follow it, in this order. */
enum { X, SCALE, BIAS, MEAN, VARIANCE, ROLES };

typedef struct attributes {
    extent over;
    phot_activation activation;
    int64_t groups;
    double eps;
    int operand[ROLES]; /* by role; zero if absent */
} attributes;

/* The kernels' view of an x that is not empty. */
static ph_normalize_args layout_of(const attributes *self, const phot_shape *shape) {
    int64_t channels = shape->dims[shape->rank - 1], rows = ph_shape_count(shape) / channels;
    ph_normalize_args args = {.samples = rows, .channels = channels, .groups = 1};
    if (self->over == EACH_GROUP) {
        args.samples = shape->dims[0];
        args.groups = self->groups;
    } else if (self->over == EACH_CHANNEL || self->over == GIVEN) {
        args.samples = 1;
        args.groups = channels;
    }
    args.positions = rows / args.samples;
    return args;
}

static void *data_of(const ph_call *call, int role) {
    int operand = ((const attributes *)call->attributes)->operand[role];
    return operand ? call->in[operand]->view.data : NULL;
}

/* `moments` is [2, samples * groups], or NULL if they are operands. */
static ph_normalize_args args_of(const ph_call *call, const ph_value *moments) {
    const attributes *self = call->attributes;
    const ph_view *x = &call->in[X]->view;
    ph_normalize_args args = layout_of(self, &x->shape);
    args.dtype = x->dtype;
    args.activation = self->activation;
    args.eps = self->eps;
    args.measure = moments != NULL;
    args.centered = self->over != EACH_ROW_ABOUT_ZERO;
    args.x = x->data;
    args.scale = data_of(call, SCALE);
    args.bias = data_of(call, BIAS);
    size_t bytes = (size_t)(args.samples * args.groups) * ph_dtype_size(x->dtype);
    args.mean = moments ? moments->view.data : data_of(call, MEAN);
    args.variance = moments ? (char *)args.mean + bytes : data_of(call, VARIANCE);
    return args;
}

static ph_value *new_moments(const ph_call *call) {
    const ph_view *x = &call->in[X]->view;
    ph_normalize_args layout = layout_of(call->attributes, &x->shape);
    return ph_array_new(call->site, x->dtype, &PHOT_SHAPE(2, layout.samples * layout.groups));
}

static bool is_empty(const ph_call *call) {
    return ph_shape_count(&call->in[X]->view.shape) == 0;
}

static bool check(const ph_call *call) {
    const attributes *self = call->attributes;
    const phot_shape *shape = &call->in[X]->view.shape;
    bool grouped = self->over == EACH_GROUP;
    if (shape->rank < 1 + grouped)
        return ph_refuse(call, PHOT_ERROR_SHAPE, "expected an input [%s..., channels]",
                         grouped ? "batch, " : "");
    int64_t channels = shape->dims[shape->rank - 1];
    if (grouped && (self->groups < 1 || channels % self->groups != 0))
        return ph_refuse(call, PHOT_ERROR_SHAPE,
                         "expected channels that form %" PRId64 " equal groups, but got %" PRId64,
                         self->groups, channels);
    static const char *const names[ROLES] = {"input", "scale", "bias", "mean", "variance"};
    for (int role = SCALE; role < ROLES; role++)
        if (self->operand[role] &&
            !ph_same_shape(&call->in[self->operand[role]]->view.shape, &PHOT_SHAPE(channels)))
            return ph_refuse(call, PHOT_ERROR_SHAPE, "the %s must be [%" PRId64 "]", names[role],
                             channels);
    if (!(self->eps >= 0))
        return ph_refuse(call, PHOT_ERROR_ARGUMENT, "eps must be zero or more, not %g", self->eps);
    return ph_same_floats(call, X) && ph_check_activation(call->ctx, self->activation);
}

static ph_value *run_normalize(ph_call *call) {
    const ph_view *x = &call->in[X]->view;
    ph_value *y = ph_array_new(call->site, x->dtype, &x->shape);
    if (!y || is_empty(call))
        return y;
    if (!data_of(call, MEAN) && !(call->aux[0] = new_moments(call)))
        return ph_keep_if(false, y);
    ph_normalize_args args = args_of(call, call->aux[0]);
    args.y = y->view.data;
    return ph_keep_if(PH_LAUNCH(call->site, norm->normalize, &args, "normalize"), y);
}

/* x's gradient takes g's memory, if only the sweep and this call hold that. */
static ph_value *new_gradient(const ph_call *call, int operand, ph_value *g) {
    const phot_shape *shape = &call->in[operand]->view.shape;
    if (is_empty(call))
        return ph_array_filled(call->site, g->view.dtype, shape, 0);
    return operand == X && ph_is_private(g, 2) ? ph_hold(g)
                                               : ph_array_new(call->site, g->view.dtype, shape);
}

static void normalize_backward(const ph_call *call, ph_value *y, ph_value *g,
                               ph_value **gradients) {
    const attributes *self = call->attributes;
    void *data[BIAS + 1] = {0};
    for (int role = X; role <= BIAS; role++) {
        int i = self->operand[role];
        if ((role != X && i == 0) || !(call->tracked & PH_INPUT(i)))
            continue;
        gradients[i] = new_gradient(call, i, g);
        if (!gradients[i])
            return;
        data[role] = gradients[i]->view.data;
    }
    if (is_empty(call))
        return;
    ph_normalize_grad_args args = {.dtype = y->view.dtype,
                                   .fixed_moments = self->over == GIVEN,
                                   .forward = args_of(call, call->aux[0]),
                                   .dy = g->view.data,
                                   .dx = data[X],
                                   .dscale = data[SCALE],
                                   .dbias = data[BIAS]};
    PH_LAUNCH(call->site, norm->normalize_grad, &args, "normalize");
}

static phot_tensor divide_by_deviation(const attributes *self, phot_tensor x,
                                       phot_tensor variance) {
    return phot_mul(x, phot_rsqrt(phot_add(variance, self->eps)));
}

static phot_tensor standardize(const attributes *self, phot_tensor x) {
    phot_shape shape = phot_shape_of(x);
    if (phot_count(x) == 0 || ph_failed(x.ctx))
        return x;
    ph_normalize_args layout = layout_of(self, &shape);
    x = phot_reshape(x, PHOT_SHAPE(layout.samples, layout.positions, layout.groups, -1));
    phot_axes axes = PHOT_KEEP_AXES(1, 3);
    if (self->over != EACH_ROW_ABOUT_ZERO)
        x = phot_sub(x, phot_mean(x, axes));
    return phot_reshape(divide_by_deviation(self, x, phot_mean(phot_square(x), axes)), shape);
}

static phot_tensor expand_normalize(const void *data, const phot_tensor *in, int count) {
    (void)count;
    const attributes *self = data;
    const int *at = self->operand;
    phot_tensor z = self->over == GIVEN
                        ? divide_by_deviation(self, phot_sub(in[X], in[at[MEAN]]), in[at[VARIANCE]])
                        : standardize(self, in[X]);
    z = at[SCALE] ? phot_mul(z, in[at[SCALE]]) : z;
    return phot_activate(at[BIAS] ? phot_add(z, in[at[BIAS]]) : z, self->activation);
}

static const ph_op normalize_op = {.name = "normalize",
                                   .kind = PH_COMPOSITE,
                                   .attributes_size = sizeof(attributes),
                                   .contiguous = true,
                                   .check = check,
                                   .run = run_normalize,
                                   .expand = expand_normalize,
                                   .fused_backward = normalize_backward};

/* For given moments that are being differentiated, which the fused backward pass does not do. */
static const ph_op normalize_by_variables_op = {.name = "normalize_by_variables",
                                                .kind = PH_COMPOSITE,
                                                .attributes_size = sizeof(attributes),
                                                .contiguous = true,
                                                .check = check,
                                                .run = run_normalize,
                                                .expand = expand_normalize};

static ph_value *run_moments(ph_call *call) {
    if (is_empty(call))
        return ph_refuse(call, PHOT_ERROR_SHAPE, "an empty batch has none");
    ph_value *moments = new_moments(call);
    if (!moments)
        return NULL;
    ph_normalize_args args = args_of(call, moments);
    return ph_keep_if(PH_LAUNCH(call->site, norm->normalize, &args, "moments"), moments);
}

/* The mean and the variance of each channel, as [2, channels]. */
static const ph_op moments_op = {.name = "moments",
                                 .kind = PH_CONSTANT,
                                 .attributes_size = sizeof(attributes),
                                 .contiguous = true,
                                 .check = check,
                                 .run = run_moments};

const ph_op *const ph_norm_ops[] = {&normalize_op, &normalize_by_variables_op, &moments_op, NULL};

static bool is_tracked(phot_tensor x) {
    const ph_value *value = phot_is_none(x) ? NULL : ph_array_of(x, "normalize");
    return value && value->tracked;
}

static phot_tensor normalize(attributes self, const phot_tensor by_role[ROLES]) {
    phot_tensor in[ROLES] = {by_role[X]};
    bool has_moments = self.over == EACH_CHANNEL || self.over == GIVEN;
    int count = 1;
    for (int role = SCALE; role < ROLES; role++) {
        if (role < MEAN ? phot_is_none(by_role[role]) : !has_moments)
            continue;
        self.operand[role] = count;
        in[count++] = by_role[role];
    }
    bool moments_move = is_tracked(by_role[MEAN]) || is_tracked(by_role[VARIANCE]);
    return ph_apply(moments_move ? &normalize_by_variables_op : &normalize_op, &self, in, count);
}

phot_tensor phot_normalize_layer(phot_tensor x, phot_tensor scale, phot_tensor bias, double eps,
                                 phot_activation activation) {
    return normalize((attributes){.over = EACH_ROW, .activation = activation, .eps = eps},
                     (phot_tensor[ROLES]){x, scale, bias});
}

phot_tensor phot_normalize_rms(phot_tensor x, phot_tensor scale, phot_tensor bias, double eps,
                               phot_activation activation) {
    return normalize(
        (attributes){.over = EACH_ROW_ABOUT_ZERO, .activation = activation, .eps = eps},
        (phot_tensor[ROLES]){x, scale, bias});
}

phot_tensor phot_normalize_groups(phot_tensor x, int64_t groups, phot_tensor scale,
                                  phot_tensor bias, double eps, phot_activation activation) {
    return normalize(
        (attributes){.over = EACH_GROUP, .activation = activation, .groups = groups, .eps = eps},
        (phot_tensor[ROLES]){x, scale, bias});
}

phot_tensor phot_normalize_batch(phot_tensor x, phot_tensor scale, phot_tensor bias, double eps,
                                 phot_activation activation, phot_tensor *moments) {
    phot_scope scope = phot_scope_begin(x.ctx);
    attributes self = {.over = EACH_CHANNEL, .activation = activation, .eps = eps};
    phot_tensor constant = phot_stop_gradient(x);
    phot_tensor measured = ph_apply(&moments_op, &self, &constant, 1);
    phot_tensor mean = phot_select(measured, 0, 0), variance = phot_select(measured, 0, 1);
    phot_tensor y = normalize(self, (phot_tensor[]){x, scale, bias, mean, variance});
    if (moments)
        *moments = phot_keep(scope, measured);
    return phot_scope_return(scope, y);
}

phot_tensor phot_normalize_with(phot_tensor x, phot_tensor mean, phot_tensor variance,
                                phot_tensor scale, phot_tensor bias, double eps,
                                phot_activation activation) {
    return normalize((attributes){.over = GIVEN, .activation = activation, .eps = eps},
                     (phot_tensor[]){x, scale, bias, mean, variance});
}
