/* What the files of the spatial family share. */
#ifndef PH_DEVICE_CUDA_SPATIAL_CUH
#define PH_DEVICE_CUDA_SPATIAL_CUH

#include "device/cuda/entries.cuh"
#include "device/spatial.h"

namespace ph {

/*
 * The bare product, with no bias or activation, through cuDNN. `*done` is false, and nothing is
 * queued, if the library has no deterministic algorithm for it.
 */
phot_status convolve_with_cudnn(Gpu &gpu, const ph_conv_args &args, bool *done);

} // namespace ph

#endif
