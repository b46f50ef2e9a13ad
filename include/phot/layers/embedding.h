#ifndef PHOT_LAYERS_EMBEDDING_H
#define PHOT_LAYERS_EMBEDDING_H

#include <phot/layer.h>

#endif
