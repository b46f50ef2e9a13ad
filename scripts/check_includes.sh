#!/usr/bin/env bash
# Fails if an include points against the order ext -> layers, losses, optim, data -> core -> device.
set -euo pipefail

status=0
# forbid FOLDER PATTERN: no file in the folder includes a private header from a matching folder.
forbid() {
    if git grep --untracked -nE "^#include \"($2)/" -- "$1"; then status=1; fi
}

forbid include '[a-z]+'
forbid examples '[a-z]+'
forbid device 'core|layers|losses|optim|data|ext|tests'
forbid core 'layers|losses|optim|data|ext|tests'
forbid layers 'losses|optim|data|ext|tests'
forbid losses 'layers|optim|data|ext|tests'
forbid optim 'data|ext|tests'
forbid data 'layers|losses|optim|ext|tests'
forbid ext 'tests'
((status == 0)) || echo "Those includes point the wrong way; see docs/architecture.md." >&2
exit $status
