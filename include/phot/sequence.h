#ifndef PHOT_SEQUENCE_H
#define PHOT_SEQUENCE_H

#include <phot/tensor.h>

#endif
