#include <phot/phot.h>

const phot_descriptor *const ph_dropout_layers[] = {NULL};
