#!/bin/sh
# slice-extract writes selections, alone or in their place.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

run 0 slice-extract "$tf/v1_basic" 'matrix[1:3, ::2]' 'vector[[6, 0]]' -o part
expect_empty "$stdout"
expect_in "$stderr" 'wrote 2 tensors (40 B) to part'
expect_values part matrix '5.0, 7.0, 9.0, 10.0, 12.0, 14.0'
expect_in "$stdout" '"shape": [2, 3]'
expect_values part vector '6, 0'

run 0 slice-extract "$tf/v2_partitioned" --tensor=columns --extent=2,1:3,2 -o a.npy
expect_values a.npy a '15, 16'
run 0 slice-extract "$tf/v2_partitioned" --tensor=columns --index='-1, -2:' -o b.npy
expect_values b.npy b '58, 59'
run 0 slice-extract "$tf/v2_sharded" 'only*' -o only.npz
expect_in "$stderr" 'wrote 3 tensors'
run 0 slice-extract "$tf/v2_sparse" 'x[1:]' -o sparse
expect_values sparse x '2.0, 3.0, 4.0'

run 0 slice-extract "$tf/v2_basic" 'matrix[1:3]' 'matrix[5:, 2:]' --keep-position -o placed
run 0 slice-inspect --json placed
expect_in "$stdout" '"shape": [6, 5]' '"extent": "1,2:' '"extent": "5,1:2,3"'

# What cannot be done names the tensor, and writes nothing.
mkdir none
run 1 slice-extract "$tf/v2_basic" matrx -o none/x
expect_in "$stderr" matrx matrix
run 1 slice-extract "$tf/v2_basic" 'matrix[6]' -o none/x
expect_in "$stderr" matrix
run 1 slice-extract "$tf/v2_basic" 'matrix[::2]' --keep-position -o none/x
run 1 slice-extract "$tf/v2_basic" 'matrix[:2]' --keep-position -o none/x.npy
run 1 slice-extract "$tf/v2_basic" 'matrix[0]' 'matrix[1]' -o none/x
run 1 slice-extract "$tf/v2_gap" rows -o none/x.npy
expect_in "$stderr" rows
expect_no_files none
run 2 slice-extract missing -o x
expect_in "$stderr" 'nothing is selected'

# A little of a large tensor is copied unchecked, with a note, unless checks are demanded.
save_zeros large.npy 1000 1000
run 0 slice-convert large.npy -o large
flip_bit large.data-00000-of-00001 3000000
run 0 slice-extract large 'large[:2]' -o top
expect_in "$stderr" check
run 1 slice-extract large 'large[:2]' --checksums=always -o none/top
expect_in "$stderr" checksum
run 1 slice-extract large large -o none/all
expect_no_files none
