/* The NCCL module: sums over GPUs, on a stream of its own. */
#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "ext/mpi/module.h"

_Static_assert(sizeof(ncclUniqueId) == sizeof(ph_nccl_ticket), "a ticket holds NCCL's id");

struct ph_nccl_link {
    int gpu;
    cudaStream_t stream;
    ncclComm_t comm;
};

static ph_cause nccl_cause(ncclResult_t result) {
    return result == ncclSuccess ? NULL : ncclGetErrorString(result);
}

static ph_cause cuda_cause(cudaError_t error) {
    return error == cudaSuccess ? NULL : cudaGetErrorString(error);
}

static ph_cause make_ticket(ph_nccl_ticket *ticket) {
    ncclUniqueId id = {0};
    ph_cause cause = nccl_cause(ncclGetUniqueId(&id));
    memcpy(ticket, &id, sizeof id);
    return cause;
}

static ph_cause open_link(const ph_nccl_ticket *ticket, ph_seat seat, int gpu,
                          ph_nccl_link **link) {
    ph_nccl_link *self = *link = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->gpu = gpu;
    ncclUniqueId id;
    memcpy(&id, ticket, sizeof id);
    ph_cause cause = cuda_cause(cudaSetDevice(gpu));
    if (!cause)
        cause = nccl_cause(ncclCommInitRank(&self->comm, seat.size, id, seat.rank));
    return cause ? cause
                 : cuda_cause(cudaStreamCreateWithFlags(&self->stream, cudaStreamNonBlocking));
}

/* Nothing is under way unless a sum has failed, and that one must be abandoned. */
static void close_link(ph_nccl_link *link) {
    if (link && cudaSetDevice(link->gpu) == cudaSuccess) {
        if (link->comm)
            (void)ncclCommAbort(link->comm);
        if (link->stream)
            (void)cudaStreamDestroy(link->stream);
    }
    free(link);
}

/* Synchronising with the stream would never return if the network or a peer had failed. */
static ph_cause await(const ph_nccl_link *link) {
    cudaError_t progress;
    while ((progress = cudaStreamQuery(link->stream)) == cudaErrorNotReady) {
        ncclResult_t health = ncclSuccess;
        ph_cause cause = nccl_cause(ncclCommGetAsyncError(link->comm, &health));
        if (cause || health != ncclSuccess)
            return cause ? cause : nccl_cause(health);
        sched_yield();
    }
    return cuda_cause(progress);
}

static ph_cause sum(ph_nccl_link *link, void *data, int64_t count, phot_dtype dtype) {
    ncclDataType_t type = dtype == PHOT_F32   ? ncclFloat32
                          : dtype == PHOT_F64 ? ncclFloat64
                                              : ncclInt64;
    ph_cause cause = cuda_cause(cudaSetDevice(link->gpu));
    if (!cause)
        cause = nccl_cause(
            ncclAllReduce(data, data, (size_t)count, type, ncclSum, link->comm, link->stream));
    return cause ? cause : await(link);
}

__attribute__((visibility("default"))) const ph_nccl_module phot_nccl_module = {
    PH_GROUP_INTERFACE, make_ticket, open_link, close_link, sum};
