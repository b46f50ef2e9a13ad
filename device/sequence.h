#ifndef PH_DEVICE_SEQUENCE_H
#define PH_DEVICE_SEQUENCE_H

#include "device/device.h"

typedef struct ph_sequence_kernels {
    int none;
} ph_sequence_kernels;

#endif
