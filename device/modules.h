/* Devices whose back end is a module, loaded on first use. */
#ifndef PH_DEVICE_MODULES_H
#define PH_DEVICE_MODULES_H

#include "device/device.h"

/* Opens the GPU of that number, or says why not. PHOT_ERROR_DEVICE means that it is unusable. */
phot_status ph_cuda_open(int index, ph_device **device, char *reason, size_t capacity);

#endif
