#include "device/cuda/threads.cuh"
#include "device/spatial.h"

namespace ph {

const ph_spatial_kernels spatial_kernels = {};

} // namespace ph
