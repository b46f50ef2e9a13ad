/* A stand-in for the cuDNN calls that Phot makes. */
#ifndef PH_TESTS_CUDNN_H
#define PH_TESTS_CUDNN_H

#include <cuda_runtime.h>

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS, CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_NOT_SUPPORTED };

typedef struct cudnnContext {
    cudaStream_t stream;
} * cudnnHandle_t;

const char *cudnnGetErrorString(cudnnStatus_t status);
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle);
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);

#endif
