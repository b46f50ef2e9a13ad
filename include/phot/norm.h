#ifndef PHOT_NORM_H
#define PHOT_NORM_H

#include <phot/tensor.h>

#endif
