/* Running one of the project's programs from a test. */
#ifndef PH_TESTS_SUPPORT_PROGRAM_H
#define PH_TESTS_SUPPORT_PROGRAM_H

typedef struct program_result {
    int status;         /* its exit status, or -1 if it did not exit by itself */
    char output[65536]; /* the end of its standard output */
} program_result;

/* Runs a program in the build's bin folder: RUN_PROGRAM("examples/poisson", "200"). */
const program_result *run_program(const char *const *arguments);
#define RUN_PROGRAM(...) run_program((const char *const[]){__VA_ARGS__, 0})

/* The number after the first or last occurrence of `label` in the output; NaN if there is none. */
double first_number_after(const program_result *result, const char *label);
double last_number_after(const program_result *result, const char *label);

#endif
