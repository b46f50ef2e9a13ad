/* Opening a file whose size bounds what reading it may allocate. */
#ifndef PH_EXT_FILES_INPUT_H
#define PH_EXT_FILES_INPUT_H

#include "core/context.h"

/* NULL, with the error set, unless it is a regular file that can be read. */
FILE *ph_open_input(phot_context *ctx, const char *file, uint64_t *size);

#endif
