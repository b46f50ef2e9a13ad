/* What every optimiser shares: pairing parameters with gradients, and skipping a bad step. */
#include "optim/optimizer.h"

#include "core/pool.h"
#include "core/tensor.h"

extern const ph_optimizer_type ph_adam_type, ph_scheduled_type;

static const phot_descriptor *const types[] = {&ph_adam_type.about, &ph_scheduled_type.about, NULL};
static const phot_descriptor *const *const groups[] = {types, NULL};

const ph_family ph_optimizers = {"optimizer", groups, sizeof(phot_optimizer), NULL};

phot_optimizer *phot_optimizer_new(phot_context *ctx, const char *type, const void *options) {
    return ph_component_new(ctx, &ph_optimizers, type, options);
}

void phot_optimizer_defaults(phot_context *ctx, const char *type, void *options, size_t size) {
    ph_family_defaults(ctx, &ph_optimizers, type, options, size);
}

static bool is_like(const ph_value *value, const ph_value *param) {
    return value->view.dtype == param->view.dtype && value->site == param->site &&
           ph_same_shape(&value->view.shape, &param->view.shape);
}

/* Whether kernels can write to the value as one flat array. */
static bool is_writable(ph_value *value, const ph_path *path) {
    if (!ph_may_overwrite(value, value, path->text))
        return false;
    if (!ph_is_contiguous(&value->view))
        phot_fail(value->ctx, PHOT_ERROR_ARGUMENT,
                  "cannot update '%s' in place: it is a strided view; use phot_copy", path->text);
    return !ph_failed(value->ctx);
}

void ph_moment_init(ph_tree *state, const ph_variable *variable, const char *name) {
    const ph_value *param = variable->param;
    ph_value *zeros = ph_array_filled(param->site, param->view.dtype, &param->view.shape, 0);
    ph_tree_put(state, ph_path_join(state->ctx, variable->path, name), zeros);
    ph_release(zeros);
}

static ph_value *state_leaf(ph_tree *state, const ph_path *parent, const char *name) {
    const ph_path *path = ph_path_join(state->ctx, parent, name);
    const ph_leaf *leaf = ph_tree_find(state, path);
    if (path && !leaf)
        ph_tree_missing(state, path, "optimiser state");
    if (!leaf || !is_writable(leaf->value, path))
        return NULL;
    leaf->value->buffer->version++;
    return leaf->value;
}

ph_value *ph_moment(ph_tree *state, const ph_variable *variable, const char *name) {
    ph_value *moment = state_leaf(state, variable->path, name);
    if (!moment || is_like(moment, variable->param))
        return moment;
    phot_fail(state->ctx, PHOT_ERROR_SHAPE, "the optimiser's %s for '%s' is %s, not %s", name,
              variable->path->text, ph_describe(moment).text, ph_describe(variable->param).text);
    return NULL;
}

/* Checks a parameter, also against the first one, which sets the update's dtype and site. */
static bool admit(ph_update *update, const ph_leaf *leaf) {
    ph_value *param = leaf->value;
    if (!is_writable(param, leaf->path))
        return false;
    if (update->count++ == 0) {
        update->site = param->site;
        update->dtype = param->view.dtype;
    } else if (param->site != update->site || param->view.dtype != update->dtype) {
        phot_fail(param->ctx, PHOT_ERROR_DTYPE,
                  "the parameter '%s' is %s, but those before it are %s on %s; use phot_tree_cast "
                  "and phot_tree_to",
                  leaf->path->text, ph_describe(param).text, phot_dtype_name(update->dtype),
                  ph_device_name(update->site->id).text);
    }
    return !ph_failed(param->ctx);
}

static uintptr_t end_of(const ph_view *view) {
    return (uintptr_t)view->data +
           (size_t)ph_shape_count(&view->shape) * ph_dtype_size(view->dtype);
}

/* Memory that two parameters shared would be updated twice. */
static void refuse_overlap(const ph_tree *params, uint32_t index) {
    const ph_leaf *leaf = &params->leaves[index];
    const ph_view *mine = &leaf->value->view;
    for (uint32_t i = 0; i < index; i++) {
        const ph_view *other = &params->leaves[i].value->view;
        if (ph_is_variable(params, i) && (uintptr_t)mine->data < end_of(other) &&
            (uintptr_t)other->data < end_of(mine))
            phot_fail(params->ctx, PHOT_ERROR_ARGUMENT,
                      "the parameters '%s' and '%s' share memory; use phot_tree_tie, or phot_copy",
                      params->leaves[i].path->text, leaf->path->text);
    }
}

phot_tree *phot_optimizer_init(const phot_optimizer *optimizer, const phot_tree *params) {
    if (!optimizer)
        return NULL;
    phot_context *ctx = optimizer->base.object.ctx;
    const ph_tree *tree = ph_tree_in(ctx, params);
    ph_tree *state = ph_tree_clone(ctx, NULL);
    ph_update update = {.site = ph_site_of(ctx, PHOT_CPU)};
    for (uint32_t i = 0; tree && state && i < tree->count; i++) {
        const ph_leaf *leaf = &tree->leaves[i];
        if (!ph_is_variable(tree, i) || !admit(&update, leaf))
            continue;
        refuse_overlap(tree, i);
        ph_optimizer_type_of(optimizer)->init(optimizer->base.options, state,
                                              &(ph_variable){leaf->path, leaf->value, NULL});
    }
    ph_value *step = ph_array_filled(update.site, PHOT_I64, &PHOT_SCALAR, 0);
    ph_tree_put(state, ph_path_join(ctx, NULL, "step"), step);
    ph_release(step);
    return ph_tree_handle(state);
}

/* The gradient for a parameter, held, in a form that kernels take. */
static ph_value *gradient_for(const ph_leaf *param, ph_tree *gradients) {
    const ph_leaf *leaf = ph_tree_find(gradients, param->path);
    if (!leaf) {
        ph_tree_missing(gradients, param->path, "gradient for");
        return NULL;
    }
    ph_value *gradient = leaf->value;
    if (!is_like(gradient, param->value)) {
        phot_fail(gradients->ctx, PHOT_ERROR_SHAPE, "the gradient for '%s' is %s, not %s",
                  param->path->text, ph_describe(gradient).text, ph_describe(param->value).text);
        return NULL;
    }
    if (gradient->kind == PH_ROWS)
        return ph_hold(gradient);
    return ph_require_array(gradient, "an optimiser") ? ph_contiguous(gradient) : NULL;
}

static ph_span span_of(const ph_value *gradient) {
    const ph_view *view = gradient->kind == PH_ROWS ? &gradient->parts[1]->view : &gradient->view;
    return (ph_span){view->data, ph_shape_count(&view->shape)};
}

/* A new bool scalar: whether the loss, if there is one, and every gradient are finite. */
static ph_value *gate_for(const ph_update *update, phot_tensor loss) {
    phot_context *ctx = update->site->ctx;
    if (!phot_is_none(loss))
        loss = phot_cast(phot_to(loss, update->site->id), update->dtype);
    const ph_value *loss_array = phot_is_none(loss) ? NULL : ph_array_of(loss, "the loss");
    ph_span *spans = ph_alloc_array(ctx, update->count + 1, sizeof *spans);
    ph_value *gate = ph_failed(ctx) ? NULL : ph_array_new(update->site, PHOT_BOOL, &PHOT_SCALAR);
    if (gate) {
        ph_all_finite_args args = {update->dtype, spans, 0, false, gate->view.data};
        for (int64_t i = 0; i < update->count; i++)
            spans[args.span_count++] = span_of(update->variables[i].gradient);
        if (loss_array)
            spans[args.span_count++] = span_of(loss_array);
        gate = ph_keep_if(PH_LAUNCH(update->site, all_finite, &args, "the optimiser"), gate);
    }
    ph_free(ctx, spans, (size_t)(update->count + 1) * sizeof *spans);
    return gate;
}

static void take_step(const phot_optimizer *optimizer, ph_update *update, phot_tensor loss) {
    const ph_value *step = update->step = state_leaf(update->state, NULL, "step");
    if (step &&
        (step->view.dtype != PHOT_I64 || step->view.shape.rank != 0 || step->site != update->site))
        phot_fail(step->ctx, PHOT_ERROR_ARGUMENT,
                  "the optimiser's step is %s, not an i64 scalar on the parameters' device",
                  ph_describe(step).text);
    update->gate = ph_failed(update->state->ctx) ? NULL : gate_for(update, loss);
    if (!update->gate)
        return;
    for (int64_t i = 0; i < update->count; i++)
        update->variables[i].param->buffer->version++;
    ph_optimizer_type_of(optimizer)->update(optimizer->base.options, update);
}

phot_tensor ph_optimizer_step(const phot_optimizer *optimizer, ph_tree *state, ph_tree *params,
                              ph_tree *gradients, phot_tensor loss) {
    phot_context *ctx = optimizer->base.object.ctx;
    if (!state || !params || !gradients)
        phot_fail(ctx, PHOT_ERROR_ARGUMENT, "an update needs its state, parameters and gradients");
    if (!state || !params || !gradients || ph_failed(ctx))
        return ph_inert(ctx);
    ph_variable *variables = ph_alloc_array(ctx, params->count, sizeof *variables);
    ph_update update = {ctx->sites[PHOT_CPU], .variables = variables, .state = state};
    for (uint32_t i = 0; variables && i < params->count && !ph_failed(ctx); i++) {
        const ph_leaf *leaf = &params->leaves[i];
        if (ph_is_variable(params, i) && admit(&update, leaf))
            variables[update.count - 1] =
                (ph_variable){leaf->path, leaf->value, gradient_for(leaf, gradients)};
    }
    phot_scope scope = phot_scope_begin(ctx);
    if (variables && !ph_failed(ctx))
        take_step(optimizer, &update, loss);
    phot_scope_end(scope);
    for (int64_t i = 0; i < update.count; i++)
        ph_release(variables[i].gradient);
    ph_free(ctx, variables, params->count * sizeof *variables);
    return ph_handle(ctx, update.gate);
}

phot_tensor phot_optimizer_update(const phot_optimizer *optimizer, phot_tree *state,
                                  phot_tree *params, const phot_tree *gradients) {
    if (!optimizer)
        return PHOT_NONE;
    phot_context *ctx = optimizer->base.object.ctx;
    return ph_optimizer_step(optimizer, ph_tree_in(ctx, state), ph_tree_in(ctx, params),
                             ph_tree_in(ctx, gradients), PHOT_NONE);
}
