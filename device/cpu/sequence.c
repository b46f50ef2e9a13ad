#include "device/sequence.h"

const ph_sequence_kernels ph_cpu_sequence = {0};
