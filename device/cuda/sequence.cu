#include "device/cuda/threads.cuh"
#include "device/sequence.h"

namespace ph {

const ph_sequence_kernels sequence_kernels = {};

} // namespace ph
