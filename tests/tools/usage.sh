#!/bin/sh
# Scripts depend on the spelling of every option, and the help and the manuals must know them all.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

general='--step=N --names=WHICH --checksums=WHEN --threads=N --memory=SIZE -q --quiet -h --help --version'
selecting='--tensor=NAME --index=INDEX --extent=EXTENT'
rules='--rules=FILE -e --rule=RULE'
output='-o --output=OUT --format=FORMAT -f --force -n --dry-run --max-shard-size=SIZE --write-state
    --compress --embed-checksums --metadata=KEY=VALUE --sparse-layout=LAYOUT --skip-unsupported --allow-gaps --no-sync'

# expect_options TOOL OPTIONS
expect_options() {
    run 0 "$1" --help
    expect_in "$stdout" "Usage: $1 " Examples:
    expect_empty "$stderr"
    [ -z "$(awk 'length > 80' "$stdout")" ] || fail 'the help should fit 80 columns'
    sed -n 's/^ \{2,6\}\(\(-.\), \)\{0,1\}\(--[^ ]*\).*/\2 \3/p' "$stdout" | xargs -n 1 >offered
    echo "$2" | xargs -n 1 | diff - offered || fail "the options of $1 have changed"

    sed 's/\\f.//g; s/\\-/-/g' "$TSL_SOURCE_DIR/man/$1.1" >manual
    sed -n 's/^\(--[a-z-]*\).*/\1/p' offered | while read -r option; do
        expect_in manual "$option"
    done

    run 0 "$1" --version
    expect_in "$stdout" "$1 (libtensorslice) "
    run 2 "$1"
    expect_in "$stderr" "$1: error: " "Try '$1 --help'"
    expect_empty "$stdout"
    run 2 "$1" a b --colour
    expect_in "$stderr" 'unknown or ambiguous option --colour'
}

expect_options slice-inspect "--tree[=DEPTH] --slices --files --verify --stats --histogram[=BINS]
    --heatmap=FILE.png --steps --all --dense --entries --json --csv --tsv --raw
    --lookup=TABLE --key=K
    --join[=AXES] --separator=TEXT
    --keep-dims --edit-distance=TRUTH --truth-from=PATH --no-normalize --map $selecting $general"
expect_options slice-extract "--keep-position $output $selecting $general"
expect_options slice-merge "--on-conflict=WHICH --concat=GLOB=AXIS --by-key=TABLE --order=ORDER
    --mean --weights=W,W... --link $output $general"
expect_options slice-convert "--include=GLOB --exclude=GLOB --drop-optimizer --rename=REGEX=NEW
    --cast=[GLOB=]DTYPE --set=NAME[INDEX]=FILE --partition=GLOB=AXIS:N --to-sparse=GLOB
    --to-dense=GLOB --salvage --part=I/N|auto --ranks=N --by-key=TABLE $rules $output $general"
expect_options slice-diff "--rtol=R --atol=A --ignore-dtype --rename=REGEX=NEW --json $rules
    $selecting $general"

# Options go anywhere, take their values either way, and end at --.
copy_data tensorflow/v1_basic ./-odd
run 0 slice-inspect --threads 1 --tensor scalar --checksums=always -- -odd
expect_stdout 42
run 0 env POSIXLY_CORRECT=1 slice-inspect ./-odd --quiet scalar
expect_stdout 42

# An abbreviation that was unique in release 0.1 still names its option.
run 0 slice-inspect ./-odd --st --m --c=always scalar
expect_in "$stdout" mean
run 0 slice-convert ./-odd --r='^scalar$=short' --m=1GB --n -o renamed
run 0 slice-extract renamed short --m=1GB --n -o one
run 0 slice-extract renamed short -o two
run 0 slice-merge one two --me --n --w -o mean
run 0 slice-inspect . short
expect_stdout 42
run 2 slice-inspect ./-odd --k
expect_in "$stderr" --keep-dims
run 2 slice-inspect ./-odd --n
expect_in "$stderr" --no-normalize

# Bad usage shows before any file is opened.
for flags in --threads --threads=-1 --threads=two --checksums=maybe --json=yes -x --tree=0 \
    --memory=0 --memory=lots \
    --histogram=0 --heatmap= --join=x --index=0 '--tensor=a --index=0:1:2:3' \
    '--tensor=a --extent=1' '--tensor=a --index=0 --extent=-' '--raw --json' '--raw a b' \
    '--stats --verify' '--stats --all' '--files --dense' '--tree --join' '--tree --edit-distance=a' \
    '--join --edit-distance=a' '--verify --checksums=never' --separator=+ --keep-dims \
    --truth-from=a --no-normalize '--dense --entries' '--raw --entries' '--csv --tsv' \
    '--csv --json' '--tsv --raw' '--csv --tree'; do
    # shellcheck disable=SC2086 # Several flags.
    run 2 slice-inspect missing $flags
done
run 1 slice-inspect missing
expect_in "$stderr" missing.index
