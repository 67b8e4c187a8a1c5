#!/bin/sh
# The views of slice-inspect that read no values, and every member of their JSON.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"
cp -R "$tf"/* "$data/formats/model.safetensors" .
chmod -R u+w .

run 0 slice-inspect v2_basic
expect_lines <<'END'
END
run 0 slice-inspect v2_partitioned 'c*' '*s'
expect_lines <<'END'
END
run 0 slice-inspect v1_gap
expect_lines <<'END'
END
run 0 slice-inspect v2_sparse
expect_lines <<'END'
END
run 0 slice-inspect v2_sparse --json
expect_lines <<'END'
END
run 0 slice-inspect model.safetensors
expect_lines <<'END'
END
run 0 slice-inspect model.safetensors 'm*' --json
expect_lines <<'END'
END

run 0 slice-inspect v2_gap --slices
expect_lines <<'END'
END
run 0 slice-inspect v1_overlap --slices --json
expect_lines <<'END'
END

rm v2_sharded.data-00001-of-00003
run 0 slice-inspect v2_sharded
expect_in "$stdout" only1
expect_in "$stderr" 'note: v2_sharded.data-00001-of-00003 is missing'
run 0 slice-inspect v2_sharded --quiet
expect_empty "$stderr"
run 0 slice-inspect v2_sharded --files
expect_lines <<'END'
END
run 0 slice-inspect v2_sharded --files --json rows
expect_lines <<'END'
END

run 0 slice-inspect training --tree
expect_lines <<'END'
END
run 0 slice-inspect training --tree=1 --json
expect_lines <<'END'
END
run 0 slice-inspect training --tree '*'
expect_lines <<'END'
END
