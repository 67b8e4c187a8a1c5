# shellcheck shell=sh
# Sourced by each test of the tools. It puts them on PATH and moves to an empty scratch folder.
# A test calls `run`, then any of the `expect_` checks; the first that fails ends it.
set -eu

PATH=$TSL_BUILD_DIR/tools:$PATH
export LC_ALL=C
data=$TSL_SOURCE_DIR/tests/data
# shellcheck disable=SC2034 # The tests use it.
tf=$data/tensorflow
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/work"
cd "$scratch/work"

# What the latest command printed.
stdout=$scratch/stdout
stderr=$scratch/stderr
: >"$stdout"
: >"$stderr"
latest=

fail() {
    printf 'FAILED: %s\ncommand: %s\n--- stdout\n' "$*" "$latest"
    head -c 4000 "$stdout"
    printf -- '--- stderr\n'
    head -c 4000 "$stderr"
    exit 1
}

# run STATUS COMMAND...: the command must exit with STATUS.
run() {
    wanted=$1
    shift
    latest=$*
    status=0
    "$@" >"$stdout" 2>"$stderr" || status=$?
    [ "$status" = "$wanted" ] || fail "exit status $status, not $wanted"
}

# expect_lines: stdout is exactly what is on standard input.
expect_lines() {
    diff -u - "$stdout" || fail 'stdout is not as expected'
}

# expect_stdout LINE
expect_stdout() {
    printf '%s\n' "$1" | expect_lines
}

# expect_bytes HEX: stdout is exactly these bytes. Spaces in HEX do not count.
expect_bytes() {
    [ "$(od -An -v -tx1 "$stdout" | tr -d ' \n')" = "$(printf %s "$1" | tr -d ' \n')" ] ||
        fail "stdout should be the bytes $1"
}

# expect_in FILE TEXT...: "$stdout", "$stderr" or another file holds each TEXT.
expect_in() {
    file=$1
    shift
    for text; do
        case $(cat "$file") in
        *"$text"*) ;;
        *) fail "${file##*/} lacks: $text" ;;
        esac
    done
}

# expect_not_in FILE TEXT
expect_not_in() {
    case $(cat "$1") in
    *"$2"*) fail "${1##*/} should not hold: $2" ;;
    esac
}

expect_empty() {
    [ ! -s "$1" ] || fail "${1##*/} should be empty"
}

same_bytes() {
    [ "$(cksum <"$1")" = "$(cksum <"$2")" ]
}

# copy_data PATH NAME: a writable copy of a fixture, which may be read-only where it is.
copy_data() {
    cp -R "$data/$1" "$2"
    chmod -R u+w "$2"
}

# flip_bit FILE OFFSET
flip_bit() {
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc 2>/dev/null
}

expect_no_files() {
    [ -z "$(ls -A "$1")" ] || fail "$1 should be empty, but holds $(ls -A "$1")"
}

# expect_values PATH SELECTOR VALUES: the selection holds VALUES, as JSON spells them.
expect_values() {
    run 0 slice-inspect --json "$1" "$2"
    expect_in "$stdout" "\"values\": [$3]"
}

# expect_names PATH NAME...: the checkpoint stores exactly these tensors.
expect_names() {
    run 0 slice-inspect --json "$1"
    shift
    [ "$(sed -n 's/^ *{"name": "\([^"]*\)".*/\1/p' "$stdout")" = "$(printf '%s\n' "$@")" ] ||
        fail "the tensors should be $*"
}

# save_zeros FILE ROWS COLUMNS: an .npy of float32 zeros, which take no room on disk.
save_zeros() {
    printf '\223NUMPY\1\0v\0%-117s\n' \
        "{'descr': '<f4', 'fortran_order': False, 'shape': ($2, $3), }" >"$1"
    truncate -s $((128 + 4 * $2 * $3)) "$1"
}
