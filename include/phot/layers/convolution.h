#ifndef PHOT_LAYERS_CONVOLUTION_H
#define PHOT_LAYERS_CONVOLUTION_H

#include <phot/layer.h>

#endif
