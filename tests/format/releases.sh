#!/bin/sh
# The files that each release wrote still open, whole, with the values that they were made from.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

for release in "$data"/releases/*/; do
    while read -r out source; do
        path=$release$out
        [ ! -e "$path.index.json" ] || path=$path.index.json
        run 0 slice-inspect --verify "$path"
        run 0 slice-diff "$path" "$data/$source"
    done <"$release/sources.txt"
    run 0 slice-merge "$release/sparse_bottom" "$release/sparse_top" --force -o joined
    run 0 slice-diff joined "$tf/v2_sparse"

    [ "$release" != "$data/releases/0.1.0/" ] || continue
    run 0 slice-merge "$release"/rank-[10].safetensors --force -o joined.npy
    run 0 slice-diff joined.npy "$data/formats/matrix.npy"
    run 0 slice-diff "$TSL_SOURCE_DIR/examples/data" "$release/sorted" -e 'include embedding' \
        -e 'slice embedding :72'
    run 0 slice-diff "$TSL_SOURCE_DIR/examples/data" "$release/sorted" 'embedding[40:42]' \
        -e 'slice embedding :72'
done
