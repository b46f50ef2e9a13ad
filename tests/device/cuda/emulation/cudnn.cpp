/* cuDNN from its definitions. */
#include <cudnn.h>

const char *cudnnGetErrorString(cudnnStatus_t status) {
    static const char *const texts[] = {"success", "bad parameter", "not supported"};
    return texts[status];
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    *handle = emulation::create<cudnnContext>();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    emulation::destroy(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}
