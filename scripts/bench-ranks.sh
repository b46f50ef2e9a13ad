#!/usr/bin/env bash
# Times a step of the cnn workload on one single-threaded rank and on RANKS (by default, two).
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

ranks=${1:-2}
need_packages "${TEST_PACKAGES[@]}" libopenmpi-dev openmpi-bin
configure_in build -DCMAKE_BUILD_TYPE=Release -DPHOT_BUILD_TESTS=ON
cmake --build build --parallel "$(nproc)" --target phot-bench-ranks >&2

time_on() {
    mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
        --mca oob_tcp_if_include lo -n "$1" build/bin/phot-bench-ranks
}

# The two take turns, so that a slow spell of the machine does not fall on one of them alone.
for _ in 1 2 3; do
    one=$(time_on 1)
    many=$(time_on "$ranks")
    echo "$one $many"
done | awk -v ranks="$ranks" '
    NR == 1 || $1 < one { one = $1 }
    NR == 1 || $2 < many { many = $2 }
    END {
        if (NR < 3) exit 1
        printf "cnn: 1 rank %.2f ms, %d ranks %.2f ms, %.2f times as fast\n",
            one / 1e3, ranks, many / 1e3, one / many
    }'
