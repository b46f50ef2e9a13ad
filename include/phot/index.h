#ifndef PHOT_INDEX_H
#define PHOT_INDEX_H

#include <phot/tensor.h>

#endif
