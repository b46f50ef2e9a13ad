#ifndef PHOT_LAYERS_POOLING_H
#define PHOT_LAYERS_POOLING_H

#include <phot/layer.h>

#endif
