/* The clock, and the rate that no matrix product on this CPU can beat. */
#ifndef PH_TESTS_BENCH_PEAK_H
#define PH_TESTS_BENCH_PEAK_H

#include <time.h>

static inline double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double peak_gflops(void);

#endif
