#include "device/spatial.h"

const ph_spatial_kernels ph_cpu_spatial = {0};
