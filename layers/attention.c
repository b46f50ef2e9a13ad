#include <phot/phot.h>

const phot_descriptor *const ph_attention_layers[] = {NULL};
