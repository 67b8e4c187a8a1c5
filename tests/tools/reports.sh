#!/bin/sh
# slice-inspect --verify, --stats, --histogram and --heatmap, and every member of their JSON.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"
cp -R "$tf"/* .
chmod -R u+w .
save_zeros odd.npy 2 3
printf '\0\0\200\277\0\0\100\100\0\0\300\177\0\0\200\177' | dd of=odd.npy bs=1 seek=136 2>/dev/null

run 0 slice-inspect v1_partitioned --verify
expect_lines <<'END'
END
run 0 slice-inspect odd.npy --verify
expect_lines <<'END'
END
run 1 slice-inspect v2_gap --verify --json
expect_lines <<'END'
END
run 1 slice-inspect v2_overlap --verify rows
expect_lines <<'END'
END
flip_bit v2_sharded.data-00000-of-00003 0
rm v2_sharded.data-00002-of-00003
run 1 slice-inspect v2_sharded --verify
expect_lines <<'END'
END
run 0 slice-inspect v2_sharded --verify only1

run 0 slice-inspect v2_basic --stats
expect_lines <<'END'
END
run 0 slice-inspect odd.npy --stats
expect_lines <<'END'
END
run 0 slice-inspect odd.npy --stats --json odd 'odd[0, :2]'
expect_lines <<'END'
END
run 1 slice-inspect v2_sharded --stats --json only1 only2
expect_lines <<'END'
END
run 1 slice-inspect v2_basic --stats words
expect_in "$stderr" 'words holds strings'

run 0 slice-inspect odd.npy --histogram=2
expect_lines <<'END'
END
run 0 slice-inspect odd.npy --histogram=2 --json
expect_lines <<'END'
END
run 0 slice-inspect v2_basic 'vector[[1, 3, 3]]' --histogram
expect_lines <<'END'
END
run 0 slice-inspect v2_sparse --histogram=4 --json
expect_in "$stdout" '"counts": [16, 1, 1, 2]'

run 0 slice-inspect odd.npy --heatmap=map.png
expect_lines <<'END'
END
run 0 head -c 24 map.png
expect_bytes '89504e470d0a1a0a 0000000d49484452 000001fe 00000154'
run 0 slice-inspect v2_sparse --heatmap=map.png
run 0 slice-convert v2_sparse --to-dense=x -o dense
run 0 slice-inspect dense --heatmap=dense.png
same_bytes map.png dense.png || fail 'a sparse matrix should look like its dense form'
run 1 slice-inspect v2_basic cube --heatmap=none.png
expect_in "$stderr" 'cube has shape [3, 4, 5]'
run 1 slice-inspect odd.npy --heatmap=odd.npy
expect_values odd.npy 'odd[1, 0]' 3.0
run 1 slice-inspect odd.npy --heatmap=missing/map.png
expect_in "$stderr" missing/map.png
