/* The CPU's peak f32 rate: independent fused multiply-adds on the widest vectors, on every core. */
#include "tests/bench/peak.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>

enum { CHAINS = 12, TURNS = 4000000, ROUNDS = 30, MOST_THREADS = 1024 };

/* Defines a thread function that stores the number of flops that it did. */
#define DEFINE_BURN(name, bytes, ...)                                      \
    __VA_ARGS__ static void *name(void *flops) {                           \
        typedef float vector __attribute__((vector_size(bytes)));          \
        volatile float seed = 1e-3F;                                       \
        vector sums[CHAINS], factor = (vector){0} + seed;                  \
        for (int chain = 0; chain < CHAINS; chain++)                       \
            sums[chain] = factor * (float)chain;                           \
        for (int turn = 0; turn < TURNS; turn++) {                         \
            _Pragma("GCC unroll 12")                                       \
            for (int chain = 0; chain < CHAINS; chain++)                   \
                sums[chain] = sums[chain] * factor + factor;               \
        }                                                                  \
        for (int chain = 1; chain < CHAINS; chain++)                       \
            sums[0] += sums[chain];                                        \
        for (size_t lane = 0; lane < (bytes) / sizeof(float); lane++)      \
            seed += sums[0][lane];                                         \
        *(double *)flops = 2.0 * CHAINS * TURNS * (bytes) / sizeof(float); \
        return NULL;                                                       \
    }

DEFINE_BURN(burn_128, 16, )
#ifdef __x86_64__
DEFINE_BURN(burn_256, 32, __attribute__((target("avx2,fma"))))
DEFINE_BURN(burn_512, 64, __attribute__((target("avx512f"))))
#endif

static double one_round(const cpu_set_t *cores) {
    void *(*burn)(void *) = burn_128;
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma"))
        burn = __builtin_cpu_supports("avx512f") ? burn_512 : burn_256;
#endif
    static pthread_t threads[MOST_THREADS];
    static double flops[MOST_THREADS];
    int started = 0;
    double start = seconds_now(), total = 0;
    for (size_t core = 0; core < MOST_THREADS; core++) {
        pthread_attr_t pinned;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        if (!CPU_ISSET(core, cores) || pthread_attr_init(&pinned) != 0)
            continue;
        if (pthread_attr_setaffinity_np(&pinned, sizeof one, &one) == 0)
            started += pthread_create(&threads[started], &pinned, burn, &flops[started]) == 0;
        pthread_attr_destroy(&pinned);
    }
    for (int i = 0; i < started; i++)
        total += pthread_join(threads[i], NULL) == 0 ? flops[i] : 0;
    return total / (seconds_now() - start) / 1e9;
}

double peak_gflops(void) {
    cpu_set_t cores;
    double best = 0;
    for (int round = 0; round < ROUNDS && sched_getaffinity(0, sizeof cores, &cores) == 0; round++)
        best = fmax(best, one_round(&cores));
    return best;
}
