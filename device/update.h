#ifndef PH_DEVICE_UPDATE_H
#define PH_DEVICE_UPDATE_H

#include "device/device.h"

typedef struct ph_update_kernels {
    int none;
} ph_update_kernels;

#endif
