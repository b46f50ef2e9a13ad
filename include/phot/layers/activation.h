#ifndef PHOT_LAYERS_ACTIVATION_H
#define PHOT_LAYERS_ACTIVATION_H

#include <phot/layer.h>

#endif
