#ifndef PH_DEVICE_SPATIAL_H
#define PH_DEVICE_SPATIAL_H

#include "device/device.h"

typedef struct ph_spatial_kernels {
    int none;
} ph_spatial_kernels;

#endif
