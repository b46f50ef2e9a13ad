#ifndef PH_DEVICE_NORM_H
#define PH_DEVICE_NORM_H

#include "device/device.h"

typedef struct ph_norm_kernels {
    int none;
} ph_norm_kernels;

#endif
