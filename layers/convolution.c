#include <phot/phot.h>

const phot_descriptor *const ph_convolution_layers[] = {NULL};
