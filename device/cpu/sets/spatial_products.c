/*
 * With P the matrix of a block's patches, which is never built, and F its features:
 *   F = P W       gathers, with the filters in a vector's lanes
 *   W = P' F      likewise
 *   P = F W'      scatters: a plain product with taps and channels in the lanes, added to the box
 */
#include "device/cpu/sets/spatial_products.h"

#include "device/cpu/sets/gemm.h"
#include "device/cpu/sets/rows.h"
#include "device/cpu/sets/spatial_planes.h"

enum { SCATTER_ROWS = 8 * PH_STRIP };

typedef struct product {
    const ph_conv_args *args;
    ph_blocks blocks;
    ph_conv_method method;
    int64_t channels, filters; /* of one group */
    ph_real *weight;           /* as the product takes or gives it */
    ph_real *packed;           /* each group's matrix, `packed_count` apart */
    int64_t packed_count;
    /* For the weight: tasks share the blocks in `parts` parts, and the rows among the rest. */
    int64_t parts, partial_count;
    ph_real *partials; /* for each part, a weight and then sums of features */
} product;

static ph_real *features_of(const product *p, const ph_window_block *block) {
    return (ph_real *)p->args->parts[PH_FEATURES] + block->first * p->args->shape.filters;
}

/* Where the product goes, before any activation. */
static ph_real *sums_of(const ph_conv_args *args) {
    return args->stash ? args->stash : args->parts[args->result];
}

static void activate_pixels(const ph_conv_args *args, int64_t first, int64_t count, int64_t width) {
    if (args->stash || args->activation != PHOT_IDENTITY)
        ph_activate_rows(args->activation, 1, count * width, 0, sums_of(args) + first * width,
                         (ph_real *)args->parts[args->result] + first * width);
}

/* sums += a b, elementwise */
PH_INLINE void add_products(ph_real *sums, const ph_real *a, const ph_real *b, int64_t count) {
    int64_t at = 0, left = count % PH_LANES;
    for (; at < count - left; at += PH_LANES)
        ph_vec_store(sums + at,
                     ph_vec_fma(ph_vec_load(a + at), ph_vec_load(b + at), ph_vec_load(sums + at)));
    if (left > 0)
        ph_vec_store_upto(sums + at, left,
                          ph_vec_fma(ph_vec_load_upto(a + at, left), ph_vec_load_upto(b + at, left),
                                     ph_vec_load_upto(sums + at, left)));
}

/* Adds to whichever of the three is the result. */
PH_INLINE void multiply_depthwise(ph_conv_part result, const ph_blocks *blocks, int64_t count,
                                  ph_real *box, ph_real *features, ph_real *weight) {
    const int64_t width = blocks->filters, taps = blocks->run_count;
    const int64_t *corners = blocks->corners, *runs = blocks->runs;
    for (int64_t i = 0; i < count; i++, features += width)
        for (int64_t tap = 0; tap < taps; tap++) {
            ph_real *pixel = box + corners[i] + runs[tap], *factors = weight + tap * width;
            if (result == PH_IMAGE)
                add_products(pixel, features, factors, width);
            else if (result == PH_FEATURES)
                add_products(features, pixel, factors, width);
            else
                add_products(factors, pixel, features, width);
        }
}

static void fill_with_bias(const ph_conv_args *args, int64_t first, int64_t count, int64_t width) {
    ph_real *to = sums_of(args) + first * width;
    size_t bytes = (size_t)width * sizeof(ph_real);
    if (!args->bias)
        memset(to, 0, (size_t)count * bytes);
    for (int64_t i = 0; args->bias && i < count; i++)
        memcpy(to + i * width, args->bias, bytes);
}

static void gather_by_tiles(const product *p, const ph_window_block *block, ph_worker *worker) {
    const ph_conv_args *args = p->args;
    const ph_real *bias = args->bias, *box = worker->scratch.data;
    int64_t width = args->shape.filters;
    ph_real *sums = sums_of(args) + block->first * width;
    ph_implicit_rows patches = {p->blocks.corners, p->blocks.runs, p->blocks.run_length};
    for (int64_t group = 0, column = 0; column < width; group++, column += p->filters) {
        ph_gemm gemm = {.m = block->count,
                        .n = p->filters,
                        .k = p->blocks.depth,
                        .a = {box + group * p->channels, 0, 1},
                        .b = {p->packed + group * p->packed_count, 0, 0},
                        .c = sums + column,
                        .c_stride = width,
                        .bias = bias ? bias + column : NULL,
                        .activated = args->stash ? features_of(p, block) + column : NULL,
                        .implicit = &patches,
                        .activation = args->activation,
                        .b_is_packed = true};
        ph_gemm_run(&gemm, worker);
    }
}

static void gather_block(const product *p, const ph_window_block *block, ph_worker *worker) {
    const ph_conv_args *args = p->args;
    int64_t width = args->shape.filters;
    ph_real *box = worker->scratch.data, *sums = sums_of(args) + block->first * width;
    ph_block_stage(&p->blocks, block, args->parts[PH_IMAGE], box);
    if (p->method == PH_BY_TILES) {
        gather_by_tiles(p, block, worker);
        return;
    }
    if (p->method == PH_BY_PLANES) {
        ph_planes_gather(&p->blocks, block, box, p->weight, args->bias, sums);
    } else {
        fill_with_bias(args, block->first, block->count, width);
        multiply_depthwise(PH_FEATURES, &p->blocks, block->count, box, sums, p->weight);
    }
    activate_pixels(args, block->first, block->count, width);
}

static void gather_share(const void *job, const ph_task *task) {
    const product *p = job;
    ph_range share = ph_share(task, p->blocks.count, 1);
    for (int64_t index = share.begin; index < share.end; index++) {
        ph_window_block block = ph_block_at(&p->blocks, index);
        gather_block(p, &block, task->worker);
    }
}

/* Adds `count` patches to the box, which has a vector's room to spare, as have the patches. */
static void add_patches(const ph_blocks *blocks, const int64_t *corners, int64_t count,
                        const ph_real *patch, ph_real *box) {
    const int64_t length = blocks->run_length, whole = (length - 1) / PH_LANES * PH_LANES;
    const ph_mask wanted =
        ph_vec_less(ph_vec_lane_numbers(), ph_vec_splat((ph_real)(length - whole)));
    for (int64_t i = 0; i < count; i++)
        for (int64_t run = 0; run < blocks->run_count; run++, patch += length) {
            ph_real *to = box + corners[i] + blocks->runs[run];
            for (int64_t at = 0; at < whole; at += PH_LANES)
                ph_vec_store(to + at, ph_vec_load(to + at) + ph_vec_load(patch + at));
            ph_vec rest = ph_vec_where(wanted, ph_vec_load(patch + whole), ph_vec_splat(0));
            ph_vec_store(to + whole, ph_vec_load(to + whole) + rest);
        }
}

static int64_t box_room(const product *p) {
    return ph_round_up(p->method == PH_BY_PLANES ? ph_planes_room(&p->blocks)
                                                 : p->blocks.box_count + PH_LANES,
                       PH_CACHE_LINE);
}

static void scatter_block(const product *p, const ph_window_block *block, ph_worker *worker) {
    int64_t width = p->args->shape.filters;
    ph_real *box = worker->scratch.data, *patches = box + box_room(p);
    memset(box, 0, (size_t)box_room(p) * sizeof(ph_real));
    if (p->method == PH_BY_CHANNELS) {
        multiply_depthwise(PH_IMAGE, &p->blocks, block->count, box, features_of(p, block),
                           p->weight);
        return;
    }
    for (int64_t group = 0; group < p->args->shape.groups; group++)
        for (int64_t row = 0; row < block->count; row += SCATTER_ROWS) {
            ph_gemm gemm = {
                .m = ph_min(SCATTER_ROWS, block->count - row),
                .n = p->blocks.depth,
                .k = p->filters,
                .a = {features_of(p, block) + row * width + group * p->filters, width, 1},
                .b = {p->packed + group * p->packed_count, 0, 0},
                .c = patches,
                .c_stride = p->blocks.depth,
                .b_is_packed = true};
            ph_gemm_run(&gemm, worker);
            add_patches(&p->blocks, p->blocks.corners + row, gemm.m, patches,
                        box + group * p->channels);
        }
}

/*
 * Boxes overlap, so a task owns a stretch of the image and runs every block that touches it. Where
 * there are samples enough, the stretches end between blocks and none is run twice.
 */
static void scatter_share(const void *job, const ph_task *task) {
    const product *p = job;
    const ph_windows *windows = &p->blocks.windows;
    int64_t pixels = ph_totals_of(windows).pixels, width = windows->channels;
    int64_t unit = pixels / windows->axes[0].length * p->blocks.extent[0];
    ph_range owned = ph_share(task, pixels, pixels / unit >= task->count ? unit : 1);
    int64_t per_unit = p->blocks.count / ph_divide_up(pixels, unit), started = owned.begin;
    for (int64_t index = owned.begin / unit * per_unit;
         index < ph_divide_up(owned.end, unit) * per_unit; index++) {
        ph_window_block block = ph_block_at(&p->blocks, index);
        if (block.pixels.end <= owned.begin || block.pixels.begin >= owned.end)
            continue;
        scatter_block(p, &block, task->worker);
        int64_t needed = ph_max(ph_min(block.pixels.end, owned.end), started);
        fill_with_bias(p->args, started, needed - started, width);
        started = needed;
        ph_block_unstage(&p->blocks, &block, task->worker->scratch.data, sums_of(p->args), owned);
    }
    fill_with_bias(p->args, started, owned.end - started, width);
    activate_pixels(p->args, owned.begin, owned.end - owned.begin, width);
}

static void add_to_weight(const product *p, const ph_window_block *block, ph_range rows,
                          ph_real *weight, ph_worker *worker) {
    const ph_conv_shape *shape = &p->args->shape;
    ph_real *box = worker->scratch.data;
    ph_implicit_rows transposed = {p->blocks.patch + rows.begin, p->blocks.lines,
                                   block->line_length};
    int64_t step = shape->windows.axes[PH_WINDOW_AXES - 1].stride * shape->windows.channels;
    ph_block_stage(&p->blocks, block, p->args->parts[PH_IMAGE], box);
    if (p->method == PH_BY_CHANNELS)
        multiply_depthwise(PH_WEIGHT, &p->blocks, block->count, box, features_of(p, block), weight);
    if (p->method == PH_BY_PLANES)
        ph_planes_add_to_weight(&p->blocks, block, box, features_of(p, block), rows, weight);
    for (int64_t group = 0; p->method == PH_BY_TILES && group < shape->groups; group++) {
        ph_gemm gemm = {.m = rows.end - rows.begin,
                        .n = p->filters,
                        .k = block->count,
                        .a = {box + group * p->channels, 0, step},
                        .b = {features_of(p, block) + group * p->filters, shape->filters, 1},
                        .c = weight + rows.begin * shape->filters + group * p->filters,
                        .c_stride = shape->filters,
                        .implicit = &transposed,
                        .accumulate = true};
        ph_gemm_run(&gemm, worker);
    }
}

static void weight_share(const void *job, const ph_task *task) {
    const product *p = job;
    int64_t part = task->index % p->parts, width = p->args->shape.filters;
    ph_range share = ph_part(part, p->parts, p->blocks.count, 1);
    ph_range rows =
        ph_part(task->index / p->parts, task->count / p->parts, p->blocks.depth, PH_STRIP);
    ph_real *weight = p->partials + part * p->partial_count,
            *sums = weight + p->blocks.depth * width;
    ph_real *block_sums = (ph_real *)task->worker->scratch.data + box_room(p);
    bool summing = p->args->feature_sums && task->index < p->parts;
    memset(weight + rows.begin * width, 0,
           (size_t)((rows.end - rows.begin) * width) * sizeof(ph_real));
    if (summing)
        memset(sums, 0, (size_t)width * sizeof(ph_real));
    for (int64_t index = share.begin; index < share.end; index++) {
        ph_window_block block = ph_block_at(&p->blocks, index);
        add_to_weight(p, &block, rows, weight, task->worker);
        if (summing) {
            ph_sum_rows(block.count, width, width, features_of(p, &block), block_sums);
            ph_add_row(sums, block_sums, width);
        }
    }
}

/* Turns a weight for `shape` into the flipped one, or the reverse. */
static void flip_weight(const ph_conv_shape *shape, ph_real *weight, ph_real *flipped, bool back) {
    int64_t taps = ph_totals_of(&shape->windows).taps, groups = shape->groups;
    int64_t channels = shape->windows.channels / groups, filters = shape->filters / groups;
    for (int64_t tap = 0; tap < taps; tap++)
        for (int64_t c = 0; c < channels; c++)
            for (int64_t group = 0; group < groups; group++) {
                ph_real *other =
                    flipped + ((taps - 1 - tap) * filters * groups + group) * channels + c;
                for (int64_t f = 0; f < filters; f++, weight++, other += groups * channels)
                    *(back ? weight : other) = *(back ? other : weight);
            }
}

static void run_weight(ph_cpu *cpu, product *p, int64_t tasks) {
    int64_t width = p->args->shape.filters;
    ph_parallel(cpu, tasks / p->parts * p->parts, weight_share, p);
    ph_sum_rows(p->parts, p->blocks.depth * width, p->partial_count, p->partials, p->weight);
    if (p->args->feature_sums)
        ph_sum_rows(p->parts, width, p->partial_count, p->partials + p->blocks.depth * width,
                    p->args->feature_sums);
}

static void pack_weight(const product *p) {
    const ph_conv_shape *shape = &p->args->shape;
    for (int64_t group = 0; p->method == PH_BY_TILES && group < shape->groups; group++) {
        const ph_real *weight = p->weight + group * p->filters;
        ph_real *packed = p->packed + group * p->packed_count;
        if (p->args->result == PH_FEATURES)
            ph_gemm_pack((ph_matrix){weight, shape->filters, 1}, p->blocks.depth, p->filters,
                         packed);
        else
            ph_gemm_pack((ph_matrix){weight, 1, shape->filters}, p->filters, p->blocks.depth,
                         packed);
    }
}

/* Each part has a weight to itself, so a large weight is shared out by rows instead. */
static int64_t count_parts(const product *p, int64_t tasks) {
    enum { MOST_ELEMENTS = 1 << 19 };
    int64_t parts = ph_min(tasks, p->blocks.count);
    while (p->method != PH_BY_CHANNELS && parts > 1 &&
           (tasks % parts != 0 || parts * p->partial_count > MOST_ELEMENTS))
        parts--;
    return parts;
}

/* Lays out the scratch memory. */
static bool reserve(ph_cpu *cpu, product *p, bool flipped) {
    const ph_conv_args *args = p->args;
    int64_t weight = flipped ? ph_round_up(ph_conv_weight_count(&args->shape), PH_CACHE_LINE) : 0;
    int64_t matrices = args->result == PH_WEIGHT  ? p->parts * p->partial_count
                       : p->method == PH_BY_TILES ? args->shape.groups * p->packed_count
                                                  : 0;
    int64_t reals = weight + ph_round_up(matrices, PH_CACHE_LINE);
    int64_t offsets = ph_blocks_table_count(&p->blocks);
    int64_t beside_box =
        args->result == PH_IMAGE ? SCATTER_ROWS * p->blocks.depth + PH_LANES : args->shape.filters;
    ph_real *shared = ph_shared_scratch(
        cpu, reals + offsets * (int64_t)(sizeof(int64_t) / sizeof(ph_real)), sizeof(ph_real));
    if (!shared || !ph_reserve_worker_scratch(cpu, box_room(p) + beside_box, sizeof(ph_real)))
        return false;
    p->weight = flipped ? shared : args->parts[PH_WEIGHT];
    p->packed = p->partials = shared + weight;
    ph_blocks_tabulate(&p->blocks, (int64_t *)(void *)(shared + reals));
    if (p->method == PH_BY_PLANES)
        ph_planes_tabulate(&p->blocks);
    return true;
}

phot_status ph_conv_product(ph_cpu *cpu, const ph_conv_args *args, ph_conv_method method,
                            bool flipped) {
    const ph_conv_shape *shape = &args->shape;
    ph_window_totals totals = ph_totals_of(&shape->windows);
    product p = {.args = args,
                 .method = method,
                 .channels = shape->windows.channels / shape->groups,
                 .filters = shape->filters / shape->groups};
    int64_t depth = totals.taps * p.channels;
    int64_t tasks = ph_task_count(cpu, ph_gemm_nanoseconds(totals.windows, shape->filters, depth));
    if (!ph_blocks_plan(&p.blocks, shape, ph_min(tasks, cpu->threads)))
        return PHOT_ERROR_MEMORY;
    p.packed_count = args->result == PH_FEATURES ? ph_gemm_packed_count(depth, p.filters)
                                                 : ph_gemm_packed_count(p.filters, depth);
    p.partial_count = ph_round_up((depth + 1) * shape->filters, PH_CACHE_LINE);
    p.parts = count_parts(&p, tasks);
    if (!reserve(cpu, &p, flipped))
        return PHOT_ERROR_MEMORY;

    if (args->result == PH_WEIGHT) {
        run_weight(cpu, &p, method == PH_BY_CHANNELS ? p.parts : tasks);
        if (flipped)
            flip_weight(shape, p.weight, args->parts[PH_WEIGHT], false);
        return PHOT_OK;
    }
    if (flipped)
        flip_weight(shape, p.weight, args->parts[PH_WEIGHT], true);
    pack_weight(&p);
    if (args->result == PH_FEATURES)
        ph_parallel(cpu, ph_min(tasks, p.blocks.count), gather_share, &p);
    else
        ph_parallel(
            cpu,
            ph_min(tasks, ph_max(shape->windows.axes[0].count / p.blocks.extent[0], cpu->threads)),
            scatter_share, &p);
    return PHOT_OK;
}
