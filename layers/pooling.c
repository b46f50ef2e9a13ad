#include <phot/phot.h>

const phot_descriptor *const ph_pooling_layers[] = {NULL};
