#!/usr/bin/env bash
# Inspects the example checkpoint, cuts a matrix into three slices, merges them and reads it back.
# The tools must be on PATH.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/data" "$work/model"
chmod -R u+w "$work"
cd "$work"

show() {
    local word line=\$
    for word; do
        [[ $word != *[][*\ ]* ]] || word="'$word'"
        line+=" $word"
    done
    printf '\n%s\n' "$line"
    "$@"
}

show slice-inspect model
show slice-inspect model 'embedding[62:66, :4]'
show slice-extract model 'embedding[:100]' --keep-position -o top
show slice-extract model 'embedding[100:, :5]' --keep-position -o left
show slice-extract model 'embedding[100:, 5:]' --keep-position -o right
show slice-merge right top left -o merged
show slice-inspect merged --slices
show slice-inspect merged 'embedding[62:66, :4]'
show slice-inspect merged --verify
show slice-diff model merged embedding
