#include "device/cpu/walk.h"

#include <string.h>

typedef struct walk_job {
    const ph_walk *walk;
    ph_loop loop;
} walk_job;

static void run_block(const walk_job *job, int64_t first, int64_t rows, int64_t columns) {
    int64_t offsets[PH_MAX_OPERANDS];
    ph_loop_offsets(&job->loop, first, offsets);
    ph_block block;
    block.rows = rows;
    block.columns = columns;
    memcpy(block.step, job->loop.strides[0], sizeof block.step);
    memcpy(block.stride, job->loop.strides[1], sizeof block.stride);
    for (int i = 0; i < PH_MAX_OPERANDS; i++) {
        const ph_view *view = job->walk->views[i];
        block.data[i] = view ? (char *)view->data + offsets[i] * (int64_t)ph_dtype_size(view->dtype)
                             : job->walk->numbers[i];
    }
    job->walk->kernel(&block);
}

/* A transposed operand has a cache line for each column, so a block takes only a few of them. */
static int64_t columns_at_once(const ph_loop *loop) {
    for (int i = 0; i < PH_MAX_OPERANDS; i++)
        if (loop->strides[1][i] == 1 && loop->strides[0][i] >= 16)
            return 32;
    return loop->dims[0];
}

static void walk_share(const void *argument, const ph_task *task) {
    const walk_job *job = argument;
    int64_t width = job->loop.dims[0], height = job->loop.dims[1];
    int64_t strip = columns_at_once(&job->loop);
    ph_range range = ph_share(task, job->loop.count, PH_CACHE_LINE);
    for (int64_t at = range.begin; at < range.end;) {
        int64_t column = at % width, left = range.end - at;
        int64_t columns = ph_min(width - column, left);
        int64_t rows = columns < width ? 1 : ph_min(left / width, height - at / width % height);
        for (int64_t done = 0; done < columns; done += strip)
            run_block(job, at + done, rows, ph_min(strip, columns - done));
        at += rows * columns;
    }
}

void ph_cpu_walk(ph_cpu *cpu, const ph_walk *walk) {
    walk_job job;
    job.walk = walk;
    ph_plan_loop(&job.loop, walk->views);
    if (job.loop.count == 0)
        return;
    int64_t tasks = ph_task_count(cpu, (double)job.loop.count * walk->nanoseconds);
    if (tasks == 1 && job.loop.rank == 2 && columns_at_once(&job.loop) >= job.loop.dims[0])
        run_block(&job, 0, job.loop.dims[1], job.loop.dims[0]);
    else
        ph_parallel(cpu, tasks, walk_share, &job);
}
