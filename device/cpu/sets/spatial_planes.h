/*
 * Products for so few filters that they would leave most of a vector idle. These split a block into
 * a plane for each channel and filter, and put neighbouring windows in the lanes. They take one
 * group, and a stride of one along the last axis.
 */
#ifndef PH_DEVICE_CPU_SETS_SPATIAL_PLANES_H
#define PH_DEVICE_CPU_SETS_SPATIAL_PLANES_H

#include "device/cpu/sets/spatial_blocks.h"

#define ph_planes_room PH_IN_SET(ph_planes_room)
#define ph_planes_tabulate PH_IN_SET(ph_planes_tabulate)
#define ph_planes_gather PH_IN_SET(ph_planes_gather)
#define ph_planes_add_to_weight PH_IN_SET(ph_planes_add_to_weight)

/* The filters that a register tile takes at once. */
enum { PH_PLANE_FILTERS = 6 };

/* The elements that the functions below need, from the start of the box. */
int64_t ph_planes_room(const ph_blocks *blocks);

/* Turns the blocks' `patch` and `lines` into offsets among the planes. */
void ph_planes_tabulate(const ph_blocks *blocks);

/* features = the staged box's patches times the weight, plus the bias if there is one. */
void ph_planes_gather(const ph_blocks *blocks, const ph_window_block *block, ph_real *box,
                      const ph_real *weight, const ph_real *bias, ph_real *features);

/* Adds the transposed patches times the features to these rows of the weight. */
void ph_planes_add_to_weight(const ph_blocks *blocks, const ph_window_block *block, ph_real *box,
                             const ph_real *features, ph_range rows, ph_real *weight);

#endif
