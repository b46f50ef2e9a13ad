/*
 * A block's threads, as fibers that take turns.
 *
 * A thread runs until it ends or has to wait, and only one that waits keeps a stack. A warp runs as
 * far ahead of the others as it may, and every other launch goes backward through its blocks and
 * threads, so that a missing barrier or a reliance on order gives wrong results.
 */
#include <cuda_runtime.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

struct Fiber {
    void *registers[5];
    unsigned thread;
};

struct Fibers {
    Fiber *items[MOST_THREADS + 1];
    unsigned count;
};

struct Barrier {
    Fibers waiting;
    unsigned running, round;
    uint64_t bits[2][WARP]; /* a warp's, for this round and the last */
};

const emulation::Task *body;
bool backward;
unsigned started;
Fiber host, fibers[MOST_THREADS], *current;
unsigned fiber_count;
Fibers ready, idle;
Barrier block, warps[MOST_THREADS / WARP];

/* swapcontext would make a system call for each switch. */
__attribute__((noinline)) void jump_to(Fiber *fiber) {
    __builtin_longjmp(fiber->registers, 1);
}

void fiber_main();

void start_fiber() {
    static char stacks[MOST_THREADS][256 << 10];
    ucontext_t context;
    getcontext(&context);
    /* Staggered, or the tops of all the stacks would share a few cache lines. */
    context.uc_stack = {stacks[fiber_count], 0, sizeof *stacks - fiber_count % 64 * 576};
    context.uc_link = nullptr;
    current = &fibers[fiber_count++];
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

/* Goes on with a thread that is ready, or else a new one. With neither, the block is over. */
__attribute__((noinline)) void yield() {
    Fiber *self = current;
    if (__builtin_setjmp(self->registers) == 0) {
        Fibers &from = ready.count ? ready : idle;
        if (!ready.count && started == blockDim.x)
            current = &host;
        else if (from.count)
            current = from.items[--from.count];
        else
            start_fiber();
        jump_to(current);
    }
    threadIdx.x = current->thread;
}

void open_if_complete(Barrier &barrier, unsigned arrived) {
    if (arrived == 0 || arrived < barrier.running)
        return;
    barrier.round++;
    while (barrier.waiting.count)
        ready.items[ready.count++] = barrier.waiting.items[--barrier.waiting.count];
}

void wait_at(Barrier &barrier) {
    if (barrier.waiting.count + 1 == barrier.running)
        return open_if_complete(barrier, barrier.running);
    barrier.waiting.items[barrier.waiting.count++] = current;
    yield();
}

void fiber_main() {
    for (;;) {
        while (started < blockDim.x && !ready.count) {
            threadIdx.x = current->thread = backward ? blockDim.x - 1 - started : started;
            started++;
            body->run();
            /* __syncthreads does not wait for a thread that has ended. A shuffle does, for ever. */
            block.running--;
            open_if_complete(block, block.waiting.count);
        }
        idle.items[idle.count++] = current;
        yield();
    }
}

bool run_block() {
    started = 0;
    block.running = blockDim.x;
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
        warps[warp].running = WARP;
    current = &host;
    yield();
    if (block.running == 0)
        return true;
    /* Some threads wait for others that will never come. Their stacks are abandoned. */
    fiber_count = idle.count = block.waiting.count = 0;
    for (Barrier &warp : warps)
        warp.waiting.count = 0;
    return false;
}

} // namespace

void __syncthreads() {
    wait_at(block);
}

uint64_t emulation::exchange(unsigned mask, uint64_t bits, unsigned lane) {
    if (mask != 0xffffffff)
        trap();
    Barrier &warp = warps[threadIdx.x / WARP];
    uint64_t *round = warp.bits[warp.round % 2];
    round[threadIdx.x % WARP] = bits;
    wait_at(warp);
    return round[lane];
}

void emulation::run_grid(dim3 grid, dim3 block_size, const Task &thread) {
    gridDim = grid;
    blockDim = block_size;
    body = &thread;
    backward = !backward;
    for (unsigned i = 0; i < grid.x; i++) {
        blockIdx.x = backward ? grid.x - 1 - i : i;
        if (!run_block())
            return trap();
    }
}
