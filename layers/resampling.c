#include <phot/phot.h>

const phot_descriptor *const ph_resampling_layers[] = {NULL};
