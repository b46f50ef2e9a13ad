#include <phot/phot.h>

const phot_descriptor *const ph_activation_layers[] = {NULL};
