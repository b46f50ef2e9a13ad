/*
 * A convolution's windows, cut into blocks. The pixels under a block are staged, with their
 * padding, in a box that stays in cache. In the box every window is whole, so tables of offsets
 * describe the block's patches, and all the blocks share those tables.
 */
#ifndef PH_DEVICE_CPU_SETS_SPATIAL_BLOCKS_H
#define PH_DEVICE_CPU_SETS_SPATIAL_BLOCKS_H

#include "device/cpu/simd/simd.h"
#include "device/spatial.h"

#define ph_blocks_plan PH_IN_SET(ph_blocks_plan)
#define ph_blocks_tabulate PH_IN_SET(ph_blocks_tabulate)
#define ph_block_at PH_IN_SET(ph_block_at)
#define ph_block_stage PH_IN_SET(ph_block_stage)
#define ph_block_unstage PH_IN_SET(ph_block_unstage)

typedef struct ph_blocks {
    ph_windows windows;
    int64_t count;
    int64_t extent[PH_WINDOW_AXES];  /* of a whole block, in windows */
    int64_t steps[PH_WINDOW_AXES];   /* along the box's axes, in elements */
    int64_t window_count, box_count; /* in a whole block, and elements in its box */
    /* A group's patch is `run_count` dense runs. The first group's start at corners[i] + runs[j].
     */
    int64_t run_count, run_length;
    int64_t *corners, *runs;
} ph_blocks;

/* One block. Its windows are consecutive, and the first of a whole block's. */
typedef struct ph_window_block {
    int64_t first, count;
    int64_t line_length;                                  /* the windows along the last axis */
    ph_range pixels;                                      /* holds all that it reads of the image */
    int64_t origin[PH_WINDOW_AXES], size[PH_WINDOW_AXES]; /* of its box, in the image's pixels */
} ph_window_block;

/* Plans at least `least` blocks, if there are so many windows. False if a box would overflow. */
bool ph_blocks_plan(ph_blocks *blocks, const ph_conv_shape *shape, int64_t least);

/* Fills in the tables, given room for window_count + run_count offsets. */
void ph_blocks_tabulate(ph_blocks *blocks, int64_t *room);

ph_window_block ph_block_at(const ph_blocks *blocks, int64_t index);

/* Fills the box from the image. */
void ph_block_stage(const ph_blocks *blocks, const ph_window_block *block, const ph_real *image,
                    ph_real *box);

/* The transpose: adds the box to the image, but only to the `owned` pixels. */
void ph_block_unstage(const ph_blocks *blocks, const ph_window_block *block, ph_real *box,
                      ph_real *image, ph_range owned);

#endif
