#ifndef PHOT_LAYERS_ATTENTION_H
#define PHOT_LAYERS_ATTENTION_H

#include <phot/layer.h>

#endif
