#ifndef PHOT_SPATIAL_H
#define PHOT_SPATIAL_H

#include <phot/tensor.h>

#endif
