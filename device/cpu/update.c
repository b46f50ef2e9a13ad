#include "device/update.h"

const ph_update_kernels ph_cpu_update = {0};
