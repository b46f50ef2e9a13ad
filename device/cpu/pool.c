/*
 * The thread pool. Each thread has a queue that is dealt an even stretch of a job's tasks. It takes
 * from the front of its own, then from the back of the others'. So the caller never waits for a
 * thread that is asleep or has no core: only for tasks that are under way.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "device/cpu/cores.h"
#include "device/cpu/runtime.h"

/* A wait spins, then offers its core to others, and then sleeps. In nanoseconds from its start. */
typedef struct patience {
    int64_t yield_after, sleep_after;
} patience;

/* The caller never yields: beside a busy process that would cost it a whole time slice. */
static const patience for_jobs = {30000, 2000000}, for_tasks = {500000, 500000};

typedef struct member {
    alignas(PH_CACHE_LINE) _Atomic uint64_t queue; /* the next task, and above it the end */
    alignas(PH_CACHE_LINE) struct ph_pool *pool;
    pthread_t thread;
} member;

/* A count that only rises, and that threads can wait on. */
typedef struct counter {
    alignas(PH_CACHE_LINE) _Atomic uint64_t value;
    atomic_int sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t risen;
} counter;

typedef struct ph_pool {
    /* The job. It changes only when all tasks are done, so whoever holds a task may read it. */
    ph_task_function *function;
    const void *job;
    int64_t task_count;
    unsigned float_mode;
    atomic_int callers_core; /* read with no task in hand */

    alignas(PH_CACHE_LINE) ph_worker *workers;
    int size, started; /* both count the caller, who is member 0 */
    pid_t process;
    atomic_bool stopping;
    counter jobs_posted, tasks_done;
    member members[];
} ph_pool;

#ifdef __SSE__
static void relax(void) {
    __builtin_ia32_pause();
}

/* Rounding and flush-to-zero are per thread, and a result must not depend on the thread. */
static unsigned float_mode(void) {
    return __builtin_ia32_stmxcsr() & ~0x3FU; /* without the exception flags */
}

static void adopt_float_mode(unsigned mode) {
    if (mode != float_mode())
        __builtin_ia32_ldmxcsr(mode);
}
#else
static void relax(void) {}

static unsigned float_mode(void) {
    return 0; /* threads keep the mode that they inherited */
}

static void adopt_float_mode(unsigned mode) {
    (void)mode;
}
#endif

static int64_t now(void) {
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void raise_by(counter *count, uint64_t amount) {
    atomic_fetch_add(&count->value, amount);
    if (atomic_load(&count->sleepers) == 0)
        return;
    /* Passing through the mutex means that a sleeper is either waiting or has yet to look. */
    pthread_mutex_lock(&count->mutex);
    pthread_mutex_unlock(&count->mutex);
    pthread_cond_broadcast(&count->risen);
}

static bool spin_until(counter *count, uint64_t goal) {
    for (int i = 0; i < 64; i++) {
        if (atomic_load_explicit(&count->value, memory_order_acquire) >= goal)
            return true;
        relax();
    }
    return false;
}

static void wait_until(counter *count, uint64_t goal, patience limits) {
    if (spin_until(count, goal))
        return;
    for (int64_t start = now(), waited = 0; waited < limits.sleep_after; waited = now() - start) {
        if (waited > limits.yield_after)
            sched_yield();
        if (spin_until(count, goal))
            return;
    }
    pthread_mutex_lock(&count->mutex);
    atomic_fetch_add(&count->sleepers, 1);
    while (atomic_load(&count->value) < goal)
        pthread_cond_wait(&count->risen, &count->mutex);
    atomic_fetch_sub(&count->sleepers, 1);
    pthread_mutex_unlock(&count->mutex);
}

/* A task's index, or -1 if the queue is empty. */
static int64_t claim(member *owner, bool from_front) {
    uint64_t queue = atomic_load_explicit(&owner->queue, memory_order_relaxed);
    for (;;) {
        uint32_t next = (uint32_t)queue, end = (uint32_t)(queue >> 32);
        if (next >= end)
            return -1;
        uint64_t rest = from_front ? queue + 1 : queue - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&owner->queue, &queue, rest))
            return from_front ? next : end - 1;
    }
}

static void take_part(ph_pool *pool, int self) {
    for (int turn = 0; turn < pool->size; turn++) {
        member *owner = &pool->members[(self + turn) % pool->size];
        uint64_t done = 0;
        for (int64_t index; (index = claim(owner, turn == 0)) >= 0; done++) {
            if (self != 0)
                adopt_float_mode(pool->float_mode);
            pool->function(pool->job, &(ph_task){index, pool->task_count, &pool->workers[self]});
        }
        if (done)
            raise_by(&pool->tasks_done, done);
    }
}

static void *serve(void *argument) {
    member *self = argument;
    ph_pool *pool = self->pool;
    for (;;) {
        uint64_t seen = atomic_load(&pool->jobs_posted.value);
        if (atomic_load(&pool->stopping))
            return NULL;
        /* A scheduler can leave a woken thread behind its waker for long, beside an idle core. */
        ph_leave_core(atomic_load_explicit(&pool->callers_core, memory_order_relaxed));
        take_part(pool, (int)(self - pool->members));
        wait_until(&pool->jobs_posted, seen + 1, for_jobs);
    }
}

/* If the system refuses a thread, the others take its tasks. */
static void start_threads(ph_pool *pool) {
    sigset_t all, callers;
    sigfillset(&all); /* signals are for the host program's threads */
    if (pthread_sigmask(SIG_SETMASK, &all, &callers) != 0)
        return;
    for (; pool->started < pool->size; pool->started++) {
        member *next = &pool->members[pool->started];
        next->pool = pool;
        if (pthread_create(&next->thread, NULL, serve, next) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static ph_pool *start_pool(const ph_cpu *cpu) {
    size_t bytes = sizeof(ph_pool) + (size_t)cpu->worker_count * sizeof(member);
    ph_pool *pool = ph_cpu_allocate(bytes);
    if (!pool)
        return NULL;
    memset(pool, 0, bytes);
    pool->workers = cpu->workers;
    pool->size = cpu->worker_count;
    pool->started = 1;
    pool->process = getpid();
    pool->callers_core = ph_current_core();
    pool->jobs_posted = pool->tasks_done =
        (counter){.mutex = PTHREAD_MUTEX_INITIALIZER, .risen = PTHREAD_COND_INITIALIZER};
    start_threads(pool);
    return pool;
}

void ph_pool_run(ph_cpu *cpu, int64_t count, ph_task_function *function, const void *job) {
    bool shared = cpu->worker_count > 1 && count > 1 && count <= UINT32_MAX;
    if (shared && !cpu->pool)
        cpu->pool = start_pool(cpu);
    ph_pool *pool = cpu->pool;
    if (!shared || !pool) {
        for (int64_t index = 0; index < count; index++)
            function(job, &(ph_task){index, count, cpu->workers});
        return;
    }
    uint64_t goal = atomic_load(&pool->tasks_done.value) + (uint64_t)count;
    pool->function = function;
    pool->job = job;
    pool->task_count = count;
    pool->float_mode = float_mode();
    atomic_store_explicit(&pool->callers_core, ph_current_core(), memory_order_relaxed);
    for (int i = 0; i < pool->size; i++) {
        ph_range tasks = ph_part(i, pool->size, count, 1);
        atomic_store_explicit(&pool->members[i].queue,
                              (uint64_t)tasks.end << 32 | (uint64_t)tasks.begin,
                              memory_order_release);
    }
    raise_by(&pool->jobs_posted, 1);
    take_part(pool, 0);
    wait_until(&pool->tasks_done, goal, for_tasks);
}

void ph_pool_stop(ph_cpu *cpu) {
    ph_pool *pool = cpu->pool;
    if (pool && pool->process == getpid()) { /* a forked child has none of the threads */
        atomic_store(&pool->stopping, true);
        raise_by(&pool->jobs_posted, 1);
        for (int i = 1; i < pool->started; i++)
            pthread_join(pool->members[i].thread, NULL);
    }
    free(pool);
    cpu->pool = NULL;
}
