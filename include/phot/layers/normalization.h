#ifndef PHOT_LAYERS_NORMALIZATION_H
#define PHOT_LAYERS_NORMALIZATION_H

#include <phot/layer.h>

#endif
