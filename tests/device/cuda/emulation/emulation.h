/*
 * What tests see of the emulated CUDA module: the real module's source, built for the CPU over the
 * stand-ins in this folder. It finds our own faults. It says nothing of how NVIDIA's code behaves.
 */
#ifndef PH_TESTS_EMULATION_H
#define PH_TESTS_EMULATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PH_EMULATION_SYMBOL "phot_cuda_emulation"

typedef struct ph_emulation_counts {
    int64_t uploads, uploaded_bytes, downloads, downloaded_bytes;
    int64_t synchronisations; /* times that the host waited for work */
    int64_t allocations;
    int64_t launches; /* of kernels and library calls, outside any graph */
    int64_t graph_launches, lt_products;
} ph_emulation_counts;

typedef struct ph_emulation {
    ph_emulation_counts counts;
    int64_t live_objects; /* allocations, streams, events, graphs, handles and descriptors */
    size_t memory_used, memory_limit;
    bool refuse_captures, refuse_epilogues;
} ph_emulation;

#endif
