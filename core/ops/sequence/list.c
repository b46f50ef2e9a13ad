#include "core/op.h"

const ph_op *const ph_sequence_ops[] = {NULL};
