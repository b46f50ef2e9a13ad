#!/usr/bin/env bash
# usage: tests/fuzz/fuzz.sh SECONDS [TARGET...]
# Fuzzes each target (by default, all) under ASan and UBSan. Needs Clang with libFuzzer.
# A finding is left in build/fuzz/findings: fix it, and keep the file in tests/fuzz/seeds/TARGET.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/common.sh
source scripts/common.sh

seconds=${1:?usage: tests/fuzz/fuzz.sh SECONDS [TARGET...]}
shift
(($#)) || set -- tests/fuzz/*.c

need_packages "${TEST_PACKAGES[@]}" clang libclang-rt-dev
configure_in build/fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DPHOT_BUILD_TESTS=ON \
    -DPHOT_SANITIZE=ON -DPHOT_FUZZ=ON -DCMAKE_C_FLAGS_DEBUG="-O1 -g1 -fsanitize=fuzzer-no-link"
for target in "$@"; do
    name=$(basename "$target" .c)
    cmake --build build/fuzz --parallel "$(nproc)" --target "fuzz_$name"
    folders=("build/fuzz/corpus/$name")
    mkdir -p build/fuzz/findings "${folders[0]}"
    [[ -d tests/fuzz/seeds/$name ]] && folders+=("tests/fuzz/seeds/$name")
    "build/fuzz/bin/fuzz/$name" -max_total_time="$seconds" -timeout=30 -print_final_stats=1 \
        -artifact_prefix="build/fuzz/findings/$name-" "${folders[@]}"
done
