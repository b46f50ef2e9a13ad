/*
 * The queue of deferred work, and its replay as CUDA graphs.
 *
 * A run is the work between two flushes, as bytes: each command's function and all its arguments.
 * Equal bytes mean equal launches, addresses and scalars, so a graph captured from one run can
 * stand for any run that equals it. Other runs are called, command by command.
 */
#include <stdlib.h>

#include "device/cuda/entries.cuh"

namespace ph {

constexpr int REMEMBERED_RUNS = 64;
constexpr int MOST_COMMANDS = 2048;  /* in a run, so that the GPU never waits long for the host */
constexpr int FEWEST_COMMANDS = 3;   /* for a graph to be quicker than the launches */
constexpr int CAPTURED_SIGHTING = 3; /* the earlier ones let the libraries load their kernels */

struct Record {
    Command command;
    size_t bytes; /* of the closure, which follows */
};

struct Run {
    char *bytes;
    size_t size, capacity;
    int sightings;
    int64_t last_seen;
    cudaGraphExec_t graph;
};

struct Queue {
    Run pending, known[REMEMBERED_RUNS];
    int commands;
    int64_t clock;
    Runs runs;
    phot_status unreported;
};

phot_status open_queue(Gpu &gpu) {
    gpu.queue = static_cast<Queue *>(calloc(1, sizeof(Queue)));
    return gpu.queue ? PHOT_OK : fail(gpu, PHOT_ERROR_MEMORY, "out of host memory");
}

/* Destroying a graph that is still running is safe: the driver frees it afterwards. */
static void forget(Run &run) {
    if (run.graph)
        (void)cudaGraphExecDestroy(run.graph);
    run = {.bytes = run.bytes, .capacity = run.capacity};
}

void close_queue(Gpu &gpu) {
    if (!gpu.queue)
        return;
    for (Run &run : gpu.queue->known) {
        forget(run);
        free(run.bytes);
    }
    free(gpu.queue->pending.bytes);
    free(gpu.queue);
}

Runs runs_of(const Gpu &gpu) {
    return gpu.queue->runs;
}

phot_status enqueue(Gpu &gpu, Command command, const void *closure, size_t bytes) {
    Run &run = gpu.queue->pending;
    Record record = {command, (bytes + alignof(Record) - 1) / alignof(Record) * alignof(Record)};
    size_t size = run.size + sizeof record + record.bytes;
    if (size > run.capacity) {
        char *larger = static_cast<char *>(realloc(run.bytes, 2 * size));
        if (!larger)
            return PHOT_ERROR_MEMORY;
        run.bytes = larger;
        run.capacity = 2 * size;
    }
    char *at = run.bytes + run.size;
    memcpy(at, &record, sizeof record);
    memcpy(at + sizeof record, closure, bytes);
    memset(at + sizeof record + bytes, 0, record.bytes - bytes);
    run.size = size;
    return ++gpu.queue->commands < MOST_COMMANDS ? PHOT_OK : flush(gpu);
}

static phot_status call(Gpu &gpu, const Run &run) {
    for (char *at = run.bytes; at < run.bytes + run.size;) {
        Record *record = reinterpret_cast<Record *>(at);
        PH_TRY(record->command(gpu, record + 1));
        at += sizeof *record + record->bytes;
    }
    return PHOT_OK;
}

/* Runs nothing. If it fails the run has no graph, and goes on being called. */
static void capture(Gpu &gpu, Run &run) {
    if (checked(gpu, cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeThreadLocal)))
        return;
    phot_status called = call(gpu, run);
    cudaGraph_t graph = nullptr;
    phot_status ended = checked(gpu, cudaStreamEndCapture(gpu.stream, &graph));
    if (called || ended || checked(gpu, cudaGraphInstantiate(&run.graph, graph, 0)))
        run.graph = nullptr;
    if (graph)
        (void)cudaGraphDestroy(graph);
}

/* The known run that equals the pending one. A new one takes the place of the longest unseen. */
static Run &recall(Queue &queue) {
    Run &pending = queue.pending, *oldest = queue.known;
    for (Run &run : queue.known) {
        if (run.size == pending.size && memcmp(run.bytes, pending.bytes, run.size) == 0)
            return run;
        if (run.last_seen < oldest->last_seen)
            oldest = &run;
    }
    forget(*oldest);
    Run spare = *oldest;
    *oldest = pending;
    pending = spare;
    return *oldest;
}

static phot_status start_pending(Gpu &gpu) {
    Queue &queue = *gpu.queue;
    PH_TRY(select(gpu));
    if (queue.commands == 0)
        return PHOT_OK;
    Run *run = &queue.pending;
    if (gpu.graphs && queue.commands >= FEWEST_COMMANDS) {
        run = &recall(queue);
        run->last_seen = ++queue.clock;
        if (run->sightings < CAPTURED_SIGHTING && ++run->sightings == CAPTURED_SIGHTING)
            capture(gpu, *run);
    }
    ++(run->graph ? queue.runs.replayed : queue.runs.called);
    return run->graph ? checked(gpu, cudaGraphLaunch(run->graph, gpu.stream)) : call(gpu, *run);
}

phot_status flush(Gpu &gpu) {
    Queue &queue = *gpu.queue;
    phot_status status = queue.unreported ? queue.unreported : start_pending(gpu);
    queue.unreported = PHOT_OK;
    queue.pending.size = 0;
    queue.commands = 0;
    return status;
}

void settle(Gpu &gpu) {
    phot_status started = flush(gpu), finished = checked(gpu, cudaStreamSynchronize(gpu.stream));
    gpu.queue->unreported = started ? started : finished;
    for (Run &run : gpu.queue->known)
        forget(run);
}

} // namespace ph
