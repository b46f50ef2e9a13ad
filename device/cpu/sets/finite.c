/* The `all_finite` entry. */
#include "device/cpu/simd/simd.h"

typedef struct finite_job {
    const ph_all_finite_args *args;
    int64_t count;
    bool *finite; /* one for each task */
} finite_job;

/* Zero times x is a zero if x is finite and a NaN if not, and a NaN's bits outlast any "or". */
PH_INLINE ph_ints probe(ph_vec x) {
    return (ph_ints)(x * ph_vec_splat(0));
}

PH_INLINE bool saw_nan(ph_ints probes) {
    return ph_vec_any(
        ph_vec_less(ph_vec_splat(0), (ph_vec)(probes & (ph_ints)ph_vec_splat(INFINITY))));
}

/* The tasks share out the spans laid end to end, much as the optimiser's will. */
static void check_share(const void *argument, const ph_task *task) {
    const finite_job *job = argument;
    ph_range share = ph_share(task, job->count, PH_CACHE_LINE);
    ph_ints seen = {0};
    for (int64_t i = 0, start = 0; start < share.end; start += job->args->spans[i++].count) {
        const ph_real *data = job->args->spans[i].data;
        int64_t at = ph_max(share.begin - start, 0);
        int64_t end = ph_min(share.end - start, job->args->spans[i].count);
        for (; at + 2 * (int64_t)PH_LANES <= end; at += 2 * (int64_t)PH_LANES)
            seen |= probe(ph_vec_load(data + at)) | probe(ph_vec_load(data + at + PH_LANES));
        for (; at < end; at += PH_LANES)
            seen |= probe(ph_vec_load_upto(data + at, end - at));
    }
    job->finite[task->index] = !saw_nan(seen);
}

PH_KERNEL(all_finite) {
    bool finite[PH_MAX_TASKS], all = !args->accumulate || *args->finite;
    finite_job job = {args, 0, finite};
    for (int64_t i = 0; i < args->span_count; i++)
        job.count += args->spans[i].count;
    int64_t tasks = ph_task_count(cpu, 0.05 * (double)job.count);
    ph_parallel(cpu, tasks, check_share, &job);
    for (int64_t task = 0; task < tasks; task++)
        all &= finite[task];
    *args->finite = all;
    return PHOT_OK;
}
