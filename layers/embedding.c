#include <phot/phot.h>

const phot_descriptor *const ph_embedding_layers[] = {NULL};
