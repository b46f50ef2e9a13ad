#include "device/cuda/threads.cuh"
#include "device/norm.h"

namespace ph {

const ph_norm_kernels norm_kernels = {};

} // namespace ph
