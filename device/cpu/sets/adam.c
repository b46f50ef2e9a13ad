/* The `adam` entry: one pass over each leaf's parameters and moments. */
#include "device/cpu/sets/rows.h"

static const double nanoseconds_each = 0.35;

/* Updates elements [begin, end) of a leaf. `gradient` starts at `begin`, and NULL means zero. */
static void update(const ph_vec_adam_factors *shared, const ph_adam_leaf *leaf, int64_t begin,
                   int64_t end, const ph_real *gradient) {
    const ph_vec_adam_factors factors = *shared;
    ph_real *param = leaf->param, *mean = leaf->mean, *variance = leaf->variance;
    for (int64_t at = begin; at < end; at += PH_LANES) {
        int64_t left = end - at;
        ph_vec g = gradient ? ph_vec_load_upto(gradient + (at - begin), left) : ph_vec_splat(0);
        ph_vec p = ph_vec_load_upto(param + at, left), m = ph_vec_load_upto(mean + at, left);
        ph_vec v = ph_vec_load_upto(variance + at, left);
        ph_vec_adam_update(&factors, g, &p, &m, &v);
        ph_vec_store_upto(param + at, left, p);
        ph_vec_store_upto(mean + at, left, m);
        ph_vec_store_upto(variance + at, left, v);
    }
}

typedef struct adam_job {
    ph_vec_adam_factors factors;
    const ph_adam_args *args;
    int64_t dense_count;      /* the elements of all the leaves without `rows` */
    const ph_adam_leaf *leaf; /* the leaf with `rows` whose turn it is */
    const int64_t *order;     /* its gradient's rows, sorted by where they go */
} adam_job;

/* The tasks share out the dense leaves laid end to end. */
static void dense_share(const void *argument, const ph_task *task) {
    const adam_job *job = argument;
    ph_range share = ph_share(task, job->dense_count, PH_CACHE_LINE);
    int64_t start = 0;
    for (const ph_adam_leaf *leaf = job->args->leaves; start < share.end; leaf++) {
        if (leaf->rows)
            continue;
        int64_t begin = ph_max(share.begin - start, 0),
                end = ph_min(share.end - start, leaf->count);
        if (begin < end)
            update(&job->factors, leaf, begin, end, (const ph_real *)leaf->gradient + begin);
        start += leaf->count;
    }
}

/* Sorts the positions 0 to count - 1 by their rows, stably. `space` has room for twice as many. */
static const int64_t *sort_positions(const int64_t *rows, int64_t count, int64_t *space) {
    int64_t *from = space, *to = space + count;
    for (int64_t i = 0; i < count; i++)
        from[i] = i;
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t start = 0; start < count; start += 2 * run) {
            int64_t middle = ph_min(start + run, count), end = ph_min(middle + run, count);
            for (int64_t i = start, a = start, b = middle; i < end; i++) {
                bool first = b == end || (a < middle && rows[from[a]] <= rows[from[b]]);
                to[i] = from[first ? a++ : b++];
            }
        }
        int64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* A task owns a stretch of the leaf's rows. Between those with a gradient it has zero. */
static void sparse_share(const void *argument, const ph_task *task) {
    const adam_job *job = argument;
    const ph_adam_leaf *leaf = job->leaf;
    const ph_real *gradient = leaf->gradient;
    ph_real *sum = task->worker->scratch.data;
    int64_t width = leaf->width;
    ph_range owned = ph_share(task, leaf->count / width, 1);
    int64_t next = owned.begin;
    for (int64_t i = 0; i < leaf->row_count;) {
        int64_t position = job->order[i++], row = leaf->rows[position];
        if (row < owned.begin || row >= owned.end)
            continue;
        memcpy(sum, gradient + position * width, (size_t)width * sizeof *sum);
        while (i < leaf->row_count && leaf->rows[job->order[i]] == row)
            ph_add_row(sum, gradient + job->order[i++] * width, width);
        if (!job->args->lazy)
            update(&job->factors, leaf, next * width, row * width, NULL);
        update(&job->factors, leaf, row * width, (row + 1) * width, sum);
        next = row + 1;
    }
    if (!job->args->lazy)
        update(&job->factors, leaf, next * width, owned.end * width, NULL);
}

/* For a small leaf, building the dense gradient is quicker than sorting. */
static bool is_expanded(const ph_adam_args *args, const ph_adam_leaf *leaf) {
    return !args->lazy && leaf->count <= 8192;
}

static void update_sparse(ph_cpu *cpu, adam_job *job, const ph_adam_leaf *leaf) {
    if (is_expanded(job->args, leaf)) {
        ph_real *dense = memset(cpu->scratch.data, 0, (size_t)leaf->count * sizeof(ph_real));
        for (int64_t i = 0; i < leaf->row_count; i++)
            ph_add_row(dense + leaf->rows[i] * leaf->width,
                       (const ph_real *)leaf->gradient + i * leaf->width, leaf->width);
        update(&job->factors, leaf, 0, leaf->count, dense);
        return;
    }
    job->leaf = leaf;
    job->order = sort_positions(leaf->rows, leaf->row_count, cpu->scratch.data);
    int64_t visited = job->args->lazy ? leaf->row_count * leaf->width : leaf->count;
    ph_parallel(cpu, ph_task_count(cpu, nanoseconds_each * (double)visited), sparse_share, job);
}

static bool reserve_for_sparse(ph_cpu *cpu, const ph_adam_args *args, const ph_adam_leaf *leaf) {
    if (is_expanded(args, leaf))
        return ph_shared_scratch(cpu, leaf->count, sizeof(ph_real)) != NULL;
    return ph_shared_scratch(cpu, leaf->row_count, 2 * sizeof(int64_t)) &&
           ph_reserve_worker_scratch(cpu, leaf->width, sizeof(ph_real));
}

PH_KERNEL(adam) {
    if (args->gate && !*args->gate)
        return PHOT_OK;
    adam_job job;
    job.args = args;
    job.dense_count = 0;
    /* All memory is found first, so that a step that fails has changed nothing. */
    for (int64_t i = 0; i < args->leaf_count; i++) {
        if (!args->leaves[i].rows)
            job.dense_count += args->leaves[i].count;
        else if (!reserve_for_sparse(cpu, args, &args->leaves[i]))
            return PHOT_ERROR_MEMORY;
    }
    ph_adam_rates rates = ph_adam_rates_at(args, ++*args->step);
    job.factors = ph_vec_adam_factors_of(&rates);
    ph_parallel(cpu, ph_task_count(cpu, nanoseconds_each * (double)job.dense_count), dense_share,
                &job);
    for (int64_t i = 0; i < args->leaf_count; i++)
        if (args->leaves[i].rows && args->leaves[i].count > 0)
            update_sparse(cpu, &job, &args->leaves[i]);
    return PHOT_OK;
}
