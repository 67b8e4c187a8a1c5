#!/bin/sh
# The example's workers leave one checkpoint, which outlives their parts.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

run 0 "$TSL_BUILD_DIR/examples/write_shards" new/model
expect_stdout 'joined 3 parts as new/model'
rm new/model.part-*

run 0 slice-inspect new/model --verify
run 0 slice-inspect new/model --json 'embedding[[0, 333, 334, 666, 667, 999], 15]'
tr -d ' \n' <"$stdout" | sed 's/\.0//g' >values
expect_in values '[15,5343,5359,10671,10687,15999]'

: >file
run 1 "$TSL_BUILD_DIR/examples/write_shards" file/model
expect_in "$stderr" 'file/model.part-0: Not a directory'
