#!/usr/bin/env bash
# Installs a build in a scratch folder, and trains against it by find_package and by pkg-config.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix" >/dev/null
library=$(find "$scratch/prefix" -name libphot.so)
"$scratch/prefix/bin/phot" --version

if nm --dynamic --defined-only "$library" | grep -v ' phot_'; then
    echo "The library exports those names, which are not public." >&2
    exit 1
fi

cmake -S "$here/consumer" -B "$scratch/build" -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
cmake --build "$scratch/build" >/dev/null
"$scratch/build/consumer"

read -ra flags <<<"$(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs phot)"
cc -std=c11 -Wall -Wextra -Wpedantic -Werror "$here/../../examples/onehot.c" "${flags[@]}" -o "$scratch/onehot"
LD_LIBRARY_PATH=${library%/*} "$scratch/onehot" | tail -n 1
