#!/usr/bin/env bash
# Builds the phot command and trains a first model. Further arguments go to `phot train`.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

images=/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz

# Points on three noisy arms of a spiral, which no straight line separates.
spirals() {
    LC_ALL=C awk 'BEGIN {
        srand(1)
        split("red green blue", arms)
        print "x,y,arm"
        for (row = 0; row < 3000; row++) {
            radius = 0.1 + rand()
            angle = 5 * radius + 2.094 * (row % 3) + 1.1 * (rand() - rand())
            printf "%.4f,%.4f,%s\n", radius * cos(angle), radius * sin(angle), arms[row % 3 + 1]
        }
    }'
}

need_packages "${BUILD_PACKAGES[@]}"
configure_in build -DCMAKE_BUILD_TYPE=Release
cmake --build build --parallel "$(nproc)" --target phot_cli >&2
[[ -r $images ]] || need_packages dataset-fashion-mnist || true

if [[ -r $images ]]; then
    output=runs/fashion
    input=(examples/fashion.yaml)
else
    echo "Fashion-MNIST (the Debian package dataset-fashion-mnist) is not to be had here," \
        "so this trains on a generated data set of spirals instead." >&2
    output=runs/spirals
    input=(runs/spirals.csv --target arm)
    mkdir -p runs
    spirals >"${input[0]}"
fi
echo "\$ build/bin/phot train ${input[*]} -o $output --overwrite" >&2
build/bin/phot train "${input[@]}" -o "$output" --overwrite "$@"
echo "Open $output/report.html for the curves and the confusion matrix." >&2
