#ifndef PHOT_LAYERS_RECURRENT_H
#define PHOT_LAYERS_RECURRENT_H

#include <phot/layer.h>

#endif
