#ifndef PHOT_LAYERS_DROPOUT_H
#define PHOT_LAYERS_DROPOUT_H

#include <phot/layer.h>

#endif
