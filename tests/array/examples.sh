#!/usr/bin/env bash
# The examples of views and sparse slices print the right values.
set -euo pipefail

"$TSL_BUILD_DIR/examples/view" | diff - <(printf '%s\n' \
    '   8  99' '   4   7' '   0   3' 'values[2][3] is now 99')
"$TSL_BUILD_DIR/examples/sparse_slice" | diff - <(printf '%s\n' \
    '(0, 999999994) = 0.5' '(250000000, 0) = 2.5')
