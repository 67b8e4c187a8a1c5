#!/bin/sh
# Every tool works on an input that is larger than the memory that it may use.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

limited() {
    sh -c 'ulimit -v 1048576 && exec "$@"' sh "$@"
}

# A sanitizer reserves far more address space than that before main() starts.
limited slice-inspect --version >/dev/null 2>&1 || exit 77

# 1.5 GiB each, with 1.0 as the last value of the second.
save_zeros zeros.npy 24576 16384
save_zeros large.npy 24576 16384
printf '\200\77' | dd of=large.npy bs=1 seek=$((128 + 4 * 24576 * 16384 - 2)) conv=notrunc 2>/dev/null

run 0 limited slice-inspect large.npy large
expect_in "$stdout" '0. 0. 1.]]'
run 0 limited slice-inspect large.npy --stats --json
expect_in "$stdout" '"max": 1.0' '"zeros": 402653183'
run 1 limited slice-diff zeros.npy large.npy
expect_in "$stdout" '1 of 402,653,184 values' '[24575, 16383]'
run 0 limited slice-extract large.npy 'large[:, -1]' -o column
expect_values column 'large[-2:]' '0.0, 1.0'

# These outputs are small, so that the test needs no room on disk.
run 0 limited slice-convert large.npy --to-sparse=large -o sparse
run 0 slice-inspect sparse large --json
expect_in "$stdout" '"values": [1.0], "indices": [[24575, 16383]]'
mkdir other
mv zeros.npy other/large.npy
run 1 limited slice-merge large.npy other/large.npy -o both
expect_in "$stderr" 'different values at [24575, 16383]'
