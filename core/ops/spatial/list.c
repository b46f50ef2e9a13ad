#include "core/op.h"

const ph_op *const ph_spatial_ops[] = {NULL};
