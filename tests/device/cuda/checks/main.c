/* phot-gpu-check DEVICE [WORD]: runs every check, or those with the word in their name. */
#include <stdio.h>
#include <string.h>

#include "core/buffer.h"
#include "device/norm.h"
#include "device/sequence.h"
#include "device/spatial.h"
#include "device/update.h"
#include "tests/device/cuda/checks/checks.h"
#include "tests/support/op_cases.h"

typedef struct session {
    phot_context *ctx;
    const char *device, *word;
    int passed, failed;
} session;

static const char missing[] = "this entry has no CUDA kernel";

static phot_status refuse(ph_device *device, const void *args) {
    (void)args;
    snprintf(device->detail, sizeof device->detail, "%s", missing);
    return PHOT_ERROR_DEVICE;
}

typedef phot_status entry(ph_device *, const void *);

static const void *filled(entry **copy, const void *family, size_t bytes) {
    memcpy(copy, family, bytes);
    for (size_t i = 0; i < bytes / sizeof *copy; i++)
        copy[i] = copy[i] ? copy[i] : refuse;
    return copy;
}

/* Makes a family's entry that is NULL an error, instead of a crash. */
static void guard_families(ph_device *device) {
    static ph_backend backend;
    static entry *entries[4][32];
    if (device->backend == &backend)
        return;
    backend = *device->backend;
    backend.spatial = filled(entries[0], backend.spatial, sizeof *backend.spatial);
    backend.norm = filled(entries[1], backend.norm, sizeof *backend.norm);
    backend.sequence = filled(entries[2], backend.sequence, sizeof *backend.sequence);
    backend.update = filled(entries[3], backend.update, sizeof *backend.update);
    device->backend = &backend;
}

/* A failure may have left the device in any state, so the next check gets a new context. */
static void run(session *self, const char *group, const gpu_check *check) {
    char name[256];
    snprintf(name, sizeof name, "%s/%s", group, check->name);
    if (!strstr(name, self->word))
        return;
    phot_scope scope = phot_scope_begin(self->ctx);
    phot_device gpu = phot_find_device(self->ctx, self->device);
    if (!phot_error(self->ctx)) {
        guard_families(self->ctx->sites[gpu]->device);
        check->run(self->ctx, gpu, check->data);
    }
    phot_wait(self->ctx);
    phot_scope_end(scope);
    if (!phot_error(self->ctx)) {
        self->passed++;
        return;
    }
    bool skipped = strstr(phot_error_message(self->ctx), missing) != NULL;
    self->failed += !skipped;
    printf("%s %s: %s\n", skipped ? "skipped" : "FAILED", name, phot_error_message(self->ctx));
    fflush(stdout);
    phot_close(self->ctx);
    self->ctx = phot_open();
}

static void check_op(phot_context *ctx, phot_device gpu, const void *op) {
    op_case_check(ctx, op, gpu);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: phot-gpu-check DEVICE [WORD]\n", stderr);
        return 2;
    }
    session self = {phot_open(), argv[1], argc > 2 ? argv[2] : "", 0, 0};
    phot_find_device(self.ctx, self.device);
    if (phot_report(self.ctx, stderr)) {
        phot_close(self.ctx);
        return 1;
    }
    for (size_t i = 0; op_case_at(i); i++)
        run(&self, "ops", &(gpu_check){op_case_at(i)->name, check_op, op_case_at(i)});
    phot_print_devices(self.ctx, stdout);
    phot_close(self.ctx);
    printf("%d checks passed and %d failed on %s\n", self.passed, self.failed, self.device);
    return self.failed > 0 || self.passed == 0;
}
