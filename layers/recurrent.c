#include <phot/phot.h>

const phot_descriptor *const ph_recurrent_layers[] = {NULL};
