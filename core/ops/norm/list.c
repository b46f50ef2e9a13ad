#include "core/op.h"

const ph_op *const ph_norm_ops[] = {NULL};
