/* The `random` entry. */
#include <string.h>

#include "device/cpu/entries.h"
#include "device/cpu/runtime.h"
#include "device/philox.h"

static void draw_share(const void *job, const ph_task *task) {
    const ph_random_args args = *(const ph_random_args *)job;
    const int64_t block_bytes = sizeof(ph_draws);
    ph_range bytes = ph_share(task, args.count * (int64_t)ph_dtype_size(args.dtype), block_bytes);
    for (int64_t at = bytes.begin; at < bytes.end; at += block_bytes) {
        ph_draws draws = ph_draw(&args, (uint64_t)(at / block_bytes));
        if (bytes.end - at >= block_bytes)
            memcpy((char *)args.out + at, &draws, sizeof draws);
        else
            memcpy((char *)args.out + at, &draws, (size_t)(bytes.end - at));
    }
}

phot_status ph_cpu_random(ph_device *device, const ph_random_args *args) {
    ph_cpu *cpu = (ph_cpu *)device;
    ph_parallel(cpu, ph_task_count(cpu, 3 * (double)args->count), draw_share, args);
    return PHOT_OK;
}
