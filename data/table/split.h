/* Which of a table's rows train, and which validate. */
#ifndef PH_DATA_TABLE_SPLIT_H
#define PH_DATA_TABLE_SPLIT_H

#include "data/table/series.h"

typedef enum ph_role { PH_TRAINING, PH_VALIDATION, PH_SKIPPED, PH_ROLE_COUNT } ph_role;

typedef struct ph_split {
    uint8_t *roles; /* for each row; the caller frees it */
    int64_t counts[PH_ROLE_COUNT];
} ph_split;

/* Every row that has all its targets trains. It is an error if there is none. */
bool ph_split_begin(ph_split *split, const ph_series *targets, int64_t count);

/* Moves a share of them to validation, as the options say. */
bool ph_hold_out(ph_split *split, const ph_series *targets, int64_t count,
                 const phot_dataset_options *options);

#endif
