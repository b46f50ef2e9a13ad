/* Opening and closing a GPU, its table, and the module's one export. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "device/cuda/entries.cuh"
#include "device/cuda/module.h"

namespace ph {

phot_status fail(Gpu &gpu, phot_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(gpu.detail, sizeof gpu.detail, format, arguments);
    va_end(arguments);
    return status;
}

phot_status checked(Gpu &gpu, cudaError_t error) {
    if (error == cudaSuccess)
        return PHOT_OK;
    (void)cudaGetLastError(); /* it is reported here, so no later call should see it */
    return fail(gpu, error == cudaErrorMemoryAllocation ? PHOT_ERROR_MEMORY : PHOT_ERROR_DEVICE,
                "CUDA: %s", cudaGetErrorString(error));
}

phot_status select(Gpu &gpu) {
    return checked(gpu, cudaSetDevice(gpu.index));
}

static void close_gpu(ph_device *device) {
    Gpu &gpu = gpu_of(device);
    if (gpu.stream && select(gpu) == PHOT_OK)
        (void)cudaStreamSynchronize(gpu.stream);
    close_queue(gpu);
    if (gpu.spatial_cache)
        gpu.free_spatial_cache(gpu.spatial_cache);
    close_cudnn(gpu);
    close_blas(gpu);
    close_staging(gpu);
    for (auto &slot : gpu.scratch)
        if (slot.data)
            (void)cudaFree(slot.data);
    if (gpu.stream)
        (void)cudaStreamDestroy(gpu.stream);
    free(&gpu);
}

static const char *const epilogue_names[] = {"none", "forward", "both"};

static void describe(ph_device *device, char *text, size_t capacity) {
    Gpu &gpu = gpu_of(device);
    cudaDeviceProp properties;
    int driver = 0;
    if (checked(gpu, cudaGetDeviceProperties(&properties, gpu.index)) != PHOT_OK ||
        checked(gpu, cudaDriverGetVersion(&driver)) != PHOT_OK) {
        snprintf(text, capacity, "%s\n", gpu.detail);
        return;
    }
    Runs runs = runs_of(gpu);
    snprintf(text, capacity,
             "%s\ncompute capability: %d.%d\nmemory: %.1f GB\ndriver: CUDA %d.%d\nTF32: %s\n"
             "cuBLASLt epilogues: %s\ngraphs: %s (%lld runs of work replayed, %lld called)\n",
             properties.name, properties.major, properties.minor,
             (double)properties.totalGlobalMem / 1e9, driver / 1000, driver % 1000 / 10,
             gpu.tf32 ? "on" : "off", epilogue_names[(int)gpu.epilogues], gpu.graphs ? "on" : "off",
             (long long)runs.replayed, (long long)runs.called);
}

static const ph_backend backend = {
    .close = close_gpu,
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .room = room,
    .upload = upload,
    .download = download,
    .wait = wait,
    .map = map,
    .copy = copy,
    .ramp = ramp,
    .reduce = reduce,
    .cumsum = cumsum,
    .random = draw,
    .to_index = to_index,
    .gather = gather,
    .scatter_add = scatter_add,
    .matmul = matmul,
    .dense = dense,
    .dense_grad = dense_grad,
    .loss = loss,
    .all_finite = all_finite,
    .spatial = &spatial_kernels,
    .norm = &norm_kernels,
    .sequence = &sequence_kernels,
    .update = &update_kernels,
};

/* Sets `*choice` to the position of the variable's value among `names`, if it has a value. */
template <class T, int N>
static phot_status read_setting(Gpu &gpu, const char *variable, const char *const (&names)[N],
                                T *choice) {
    const char *value = getenv(variable);
    if (!value || !*value)
        return PHOT_OK;
    char list[64] = "";
    for (int i = 0; i < N; i++) {
        if (strcmp(value, names[i]) == 0) {
            *choice = static_cast<T>(i);
            return PHOT_OK;
        }
        strcat(strcat(list, i ? " or " : ""), names[i]);
    }
    return fail(gpu, PHOT_ERROR_ARGUMENT, "%s is '%.64s', not %s", variable, value, list);
}

static phot_status read_settings(Gpu &gpu) {
    static const char *const switch_names[] = {"0", "1"};
    gpu.graphs = true;
    gpu.epilogues = Epilogues::forward;
    PH_TRY(read_setting(gpu, "PHOT_TF32", switch_names, &gpu.tf32));
    PH_TRY(read_setting(gpu, "PHOT_CUDA_GRAPHS", switch_names, &gpu.graphs));
    return read_setting(gpu, "PHOT_CUDA_EPILOGUES", epilogue_names, &gpu.epilogues);
}

static phot_status start(Gpu &gpu) {
    PH_TRY(read_settings(gpu));
    int count = 0;
    PH_TRY(checked(gpu, cudaGetDeviceCount(&count)));
    if (gpu.index >= count)
        return fail(gpu, PHOT_ERROR_DEVICE, "CUDA sees %d GPU%s", count, count == 1 ? "" : "s");
    PH_TRY(select(gpu));
    PH_TRY(checked(gpu, cudaDeviceGetAttribute(&gpu.multiprocessors, cudaDevAttrMultiProcessorCount,
                                               gpu.index)));
    PH_TRY(checked(gpu, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking)));
    PH_TRY(open_queue(gpu));
    PH_TRY(open_staging(gpu));
    /* A GPU that has no code in this build should be refused now, not at its first op. */
    Scratch<float> probe(gpu, 1);
    if (!probe)
        return PHOT_ERROR_MEMORY;
    ph_ramp_args one = {PHOT_F32, probe, 1, 0, 0};
    PH_TRY(ramp(&gpu, &one));
    return wait(&gpu);
}

static phot_status open_gpu(int index, ph_cache cache, ph_device **device, char *reason,
                            size_t capacity) {
    Gpu *gpu = static_cast<Gpu *>(calloc(1, sizeof *gpu));
    if (!gpu) {
        snprintf(reason, capacity, "out of host memory");
        return PHOT_ERROR_MEMORY;
    }
    gpu->backend = &backend;
    gpu->index = index;
    gpu->cache = cache;
    phot_status status = start(*gpu);
    if (status == PHOT_OK) {
        *device = gpu;
        return PHOT_OK;
    }
    snprintf(reason, capacity, "%s", gpu->detail);
    close_gpu(gpu);
    return status == PHOT_ERROR_ARGUMENT ? status : PHOT_ERROR_DEVICE;
}

} // namespace ph

extern "C" __attribute__((visibility("default")))
const ph_cuda_module phot_cuda_module = {PH_DEVICE_INTERFACE, ph::open_gpu};
