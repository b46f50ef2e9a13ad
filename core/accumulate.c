/* Adding gradients without making a few rows cost as much as their whole table. */
#include "core/op.h"

static phot_tensor part_as_list(const ph_value *rows, int part) {
    phot_shape shape = PHOT_SHAPE(ph_shape_count(&rows->parts[0]->view.shape),
                                  ph_lanes_of(&rows->view.shape, 0, 1).inner);
    shape.rank = 1 + part;
    return phot_reshape(ph_share(rows->ctx, rows->parts[part]), shape);
}

static ph_value *joined_part(const ph_value *a, const ph_value *b, int part) {
    phot_tensor joined = phot_concat(phot_tuple(part_as_list(a, part), part_as_list(b, part)), 0);
    return ph_hold(ph_value_in(a->ctx, joined, "add"));
}

static bool are_few_rows(const ph_value *a, const ph_value *b) {
    return a->kind == PH_ROWS && b->kind == PH_ROWS &&
           ph_shape_count(&a->parts[0]->view.shape) + ph_shape_count(&b->parts[0]->view.shape) <
               a->view.shape.dims[0];
}

static ph_value *total(ph_value *sum, ph_value *term) {
    phot_context *ctx = sum->ctx;
    if (are_few_rows(sum, term))
        return ph_rows_new(&sum->view.shape, joined_part(sum, term, 0), joined_part(sum, term, 1));
    if (term->kind == PH_ROWS && !sum->tracked && ph_is_private(sum, 1))
        return ph_add_rows(sum, term) ? ph_hold(sum) : NULL;
    return ph_hold(ph_value_in(ctx, phot_add(ph_share(ctx, sum), ph_share(ctx, term)), "add"));
}

ph_value *ph_add_gradients(ph_value *sum, ph_value *term) {
    phot_scope scope = phot_scope_begin(sum->ctx);
    ph_value *result = total(sum, term);
    phot_scope_end(scope);
    ph_release(sum);
    ph_release(term);
    return result;
}
