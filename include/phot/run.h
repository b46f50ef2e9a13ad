/* Runs: all that the phot command does, from C. See docs/command.md and docs/config.md. */
#ifndef PHOT_RUN_H
#define PHOT_RUN_H

#include <phot/distributed.h>
#include <phot/sparsity.h>
#include <phot/table.h>
#include <phot/tree.h>

PHOT_BEGIN_DECLS

/** What to train, on what and how. It is checked when it is used, and phot_free frees it early. */
typedef struct phot_config phot_config;

/** The config in a YAML file. Its paths are relative to that file. */
phot_config *phot_config_read(phot_context *ctx, const char *path);

/** A config to train on a table ("-" is standard input). It still needs data.train.target. */
phot_config *phot_config_for_table(phot_context *ctx, const char *path);

/**
 * Sets a dotted key to a value in YAML, as in phot_config_set(config, "train.epochs", "3"). A list
 * takes an index from zero, and a path is relative to the working directory.
 */
void phot_config_set(phot_config *config, const char *key, const char *value);

/** The output folder's absolute path, valid until the config changes. NULL after an error. */
const char *phot_config_output(phot_config *config);

/** Prints the reference for "config", "layers", "losses", "optimizers", "schedules" or a type. */
void phot_print_reference(phot_context *ctx, const char *topic, FILE *stream);

/** How far a run has come. */
typedef struct phot_progress {
    int64_t epoch, epochs;  /**< the one under way, from 1, and the last */
    int64_t batch, batches; /**< done in this epoch, and in all of it */
    int64_t batch_size;
    double loss;              /**< the epoch's mean so far, which lags by some steps; or NaN */
    const phot_tree *metrics; /**< at the end of an epoch, its line of metrics.jsonl; or NULL */
} phot_progress;

/** Every default is zero. */
typedef struct phot_run_options {
    size_t size;
    bool resume;    /**< go on from the output folder's checkpoint, if it has one */
    bool overwrite; /**< start afresh, even if it has one */
    bool reserved[6];
    /** Called after each step; false saves and stops the run. It must not change the config. */
    bool (*progress)(const phot_progress *progress, void *user);
    void *user;
    /** To train on several ranks, which all call phot_run. Only rank 0 uses the output folder. */
    phot_group *group;
} phot_run_options;

/**
 * Trains, and fills the output folder. Returns scalars by the names that `phot train --json`
 * prints: phot_item(phot_tree_get(results, "test_accuracy")). Notes go to the log. In C the options
 * trail.
 */
phot_tree *phot_run(phot_config *config, const phot_run_options *options);

/** For using a checkpoint on files. Every default is zero. */
typedef struct phot_file_options {
    size_t size;
    const char *device;              /**< as for phot_find_device; NULL means "auto" */
    const phot_table_options *table; /**< how to read a table */
    const char *const *keep;         /**< a table's columns to copy beside predictions */
    FILE *stream;                    /**< takes predictions as CSV, if there is no `output` */
    const char *output;              /**< a file for them: raw outputs if it ends in .npy */
} phot_file_options;

/**
 * The loss and metrics of a checkpoint, by the names that `phot eval --json` prints, on the arrays
 * `input` and `targets`, or on a table or text with NULL `targets`. In C the options trail.
 */
phot_tree *phot_evaluate_files(phot_context *ctx, const char *checkpoint, const char *input,
                               const char *targets, const phot_file_options *options);

/** Writes a checkpoint's predictions for a file of the kind it was trained on. Likewise. */
void phot_predict_file(phot_context *ctx, const char *checkpoint, const char *input,
                       const phot_file_options *options);

/**
 * The pattern of the Jacobian or Hessian of a checkpoint's model, for one sample in test mode, with
 * respect to the numbers that its first layer takes. It holds everywhere; or, if `at` is a file
 * as for phot_predict_file, at its first sample only.
 */
phot_pattern *phot_checkpoint_pattern(phot_context *ctx, const char *checkpoint, const char *at,
                                      bool hessian);

/** Prints the layers of a checkpoint's model, with their output shapes and parameter counts. */
void phot_inspect_checkpoint(phot_context *ctx, const char *checkpoint, FILE *stream);

/** The same for the model that a config would train. It reads the data, to learn the sizes. */
void phot_inspect_config(phot_config *config, FILE *stream);

#ifndef __cplusplus
#define PHOT_RUN_(config, ...) PHOT_CALL_(phot_run, (config), phot_run_options, __VA_ARGS__)
#define PHOT_EVALUATE_FILES_(ctx, checkpoint, input, targets, ...)                        \
    PHOT_CALL_(phot_evaluate_files, (ctx, checkpoint, input, targets), phot_file_options, \
               __VA_ARGS__)
#define PHOT_PREDICT_FILE_(ctx, checkpoint, input, ...) \
    PHOT_CALL_(phot_predict_file, (ctx, checkpoint, input), phot_file_options, __VA_ARGS__)
#define phot_run(...) PHOT_RUN_(__VA_ARGS__, )
#define phot_evaluate_files(...) PHOT_EVALUATE_FILES_(__VA_ARGS__, )
#define phot_predict_file(...) PHOT_PREDICT_FILE_(__VA_ARGS__, )
#endif

PHOT_END_DECLS

#endif
