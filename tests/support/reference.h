/* Stored reference values, which the scripts in tests/reference make. */
#ifndef PH_TESTS_SUPPORT_REFERENCE_H
#define PH_TESTS_SUPPORT_REFERENCE_H

#include <phot/tree.h>

/* The arrays of tests/reference/NAME.bin, by their dotted names. A bad file sets the error. */
phot_tree *load_reference(phot_context *context, const char *name);

#endif
