#include <phot/phot.h>

const phot_descriptor *const ph_normalization_layers[] = {NULL};
