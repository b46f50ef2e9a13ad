#include "ext/run/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ext/files/replace.h"

ph_file_path ph_folder_file(const ph_folder *folder, const char *name) {
    ph_file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static bool refused(const ph_folder *folder, const char *action, const char *path) {
    phot_fail(folder->ctx, PHOT_ERROR_SYSTEM, "cannot %s %s: %s", action, path, strerror(errno));
    return false;
}

static bool make_folders(const ph_folder *folder) {
    ph_file_path path = ph_folder_file(folder, "");
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return refused(folder, "make the output folder", folder->path);
        *slash = '/';
    }
    return true;
}

static bool is_half_written(const char *name) {
    static const char *const patterns[] = {PH_CHECKPOINT_FILE ".*-*.tmp", PH_BEST_FILE ".*-*.tmp",
                                           PH_CONFIG_FILE ".*-*.tmp", PH_METRICS_FILE ".*-*.tmp",
                                           PH_REPORT_FILE ".*-*.tmp"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static void sweep(const ph_folder *folder) {
    DIR *entries = opendir(folder->path);
    if (!entries)
        return;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
        if (is_half_written(entry->d_name))
            ph_folder_remove(folder, entry->d_name);
    closedir(entries);
}

bool ph_folder_claim(ph_folder *folder) {
    if (ph_failed(folder->ctx) || !make_folders(folder))
        return false;
    folder->lock = fopen(ph_folder_file(folder, ".lock").text, "ae");
    if (!folder->lock)
        return refused(folder, "write in the output folder", folder->path);
    /* The system drops the lock with the process, however that ends. */
    if (flock(fileno(folder->lock), LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK) {
            phot_fail(folder->ctx, PHOT_ERROR_SYSTEM,
                      "another run is using %s; wait for it, or choose another output folder",
                      folder->path);
            return false;
        }
        ph_log(folder->ctx, "%s cannot be locked (%s), so take care that no other run uses it.",
               folder->path, strerror(errno));
        return true;
    }
    sweep(folder);
    return !ph_failed(folder->ctx);
}

void ph_folder_release(ph_folder *folder) {
    if (folder->lock)
        fclose(folder->lock);
    folder->lock = NULL;
}

bool ph_folder_has(const ph_folder *folder, const char *name) {
    return access(ph_folder_file(folder, name).text, F_OK) == 0;
}

void ph_folder_write(const ph_folder *folder, const char *name, const char *text) {
    if (!ph_failed(folder->ctx))
        ph_replace_file(folder->ctx, ph_folder_file(folder, name).text,
                        &(ph_bytes){text, strlen(text)}, 1);
}

void ph_folder_append(const ph_folder *folder, const char *name, const char *line) {
    if (ph_failed(folder->ctx))
        return;
    ph_file_path path = ph_folder_file(folder, name);
    FILE *file = fopen(path.text, "ae");
    bool written = file && fprintf(file, "%s\n", line) >= 0;
    if (!file || fclose(file) != 0 || !written)
        refused(folder, "write", path.text);
}

void ph_folder_remove(const ph_folder *folder, const char *name) {
    ph_file_path path = ph_folder_file(folder, name);
    if (!ph_failed(folder->ctx) && unlink(path.text) != 0 && errno != ENOENT)
        refused(folder, "remove", path.text);
}
