/* phot-gpu-check DEVICE [WORD]: runs every check, or those with the word in their name. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/device/cuda/checks/checks.h"
#include "tests/support/op_cases.h"

/* Shared with the process that runs the checks, which may not live to tell. */
typedef struct session {
    const char *device, *word;
    size_t begun, position; /* among all the checks: how many have begun, and which is at hand */
    char name[256];         /* of the one that is running, or "" */
    int passed;
} session;

static void run(session *self, phot_context *ctx, const char *group, const gpu_check *check,
                const op_case *op) {
    if (self->position++ < self->begun)
        return;
    self->begun++;
    snprintf(self->name, sizeof self->name, "%s/%s", group, check->name);
    if (strstr(self->name, self->word)) {
        phot_scope scope = phot_scope_begin(ctx);
        phot_device gpu = phot_find_device(ctx, self->device);
        if (check->run)
            check->run(ctx, gpu);
        else
            op_case_check(ctx, op, gpu);
        phot_scope_end(scope);
        if (phot_report(ctx, stdout))
            return;
        self->passed++;
    }
    self->name[0] = '\0';
}

/* Runs the checks that have not yet begun, until one fails. */
static int run_rest(session *self) {
    phot_context *ctx = phot_open();
    phot_find_device(ctx, self->device);
    phot_report(ctx, stdout);
    self->position = 0;
    for (size_t i = 0; op_case_at(i) && !phot_error(ctx); i++)
        run(self, ctx, "ops", &(gpu_check){op_case_at(i)->name, NULL}, op_case_at(i));
    for (const gpu_check *check = kernel_checks; check->name && !phot_error(ctx); check++)
        run(self, ctx, "kernels", check, NULL);
    for (const gpu_check *check = training_checks; check->name && !phot_error(ctx); check++)
        run(self, ctx, "training", check, NULL);
    int failed = phot_error(ctx) != PHOT_OK;
    phot_print_devices(ctx, stdout);
    phot_close(ctx);
    return failed;
}

/* A kernel that traps spoils CUDA for its whole process, so each failure is followed by a new one.
 */
int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: phot-gpu-check DEVICE [WORD]\n", stderr);
        return 2;
    }
    session *self =
        mmap(NULL, sizeof *self, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self == MAP_FAILED)
        return 1;
    *self = (session){.device = argv[1], .word = argc > 2 ? argv[2] : ""};
    setvbuf(stdout, NULL, _IOLBF, 0);
    int failures = 0;
    do {
        self->name[0] = '\0';
        pid_t child = fork();
        if (child == 0)
            return run_rest(self);
        int status = 1;
        if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
            break;
        failures++;
        printf("FAILED %s%s\n", self->name[0] ? self->name : "to open or close the device",
               child > 0 && WIFSIGNALED(status) ? ", by a crash" : "");
    } while (self->name[0]);
    printf("%d passed and %d failed on %s\n", self->passed, failures, self->device);
    return failures > 0 || self->passed == 0;
}
