#include "device/norm.h"

const ph_norm_kernels ph_cpu_norm = {0};
