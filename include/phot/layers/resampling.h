#ifndef PHOT_LAYERS_RESAMPLING_H
#define PHOT_LAYERS_RESAMPLING_H

#include <phot/layer.h>

#endif
