#include "device/cuda/threads.cuh"
#include "device/update.h"

namespace ph {

const ph_update_kernels update_kernels = {};

} // namespace ph
