#!/bin/sh
# The edits of slice-convert.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

basic=$tf/v2_basic

run 0 slice-convert "$basic" --include='*r*' --include=cube --exclude=words --exclude=scalar -o few
expect_names few cube matrix vector
run 1 slice-convert "$basic" --exclude='nothing*' -o none
expect_in "$stderr" 'nothing*'

# Patterns see the input's names, whatever the order of the flags.
run 0 slice-convert few --rename='^(m)atrix=\1\=1' --cast=matrix=int8 --exclude=cube -o renamed
expect_names renamed m=1 vector
expect_values renamed 'm=1[0, :2]' '0, 1'
expect_in "$stdout" int8
run 1 slice-convert few --rename='.*=same' -o none
expect_in "$stderr" same

# A later rule spares a tensor from an earlier one, which would have rounded 29 to 28.
run 0 slice-convert few --cast=float8_e5m2 --cast=matrix=float32 -o cast
run 0 slice-diff cast few matrix vector
expect_values cast 'cube[0, 1, 4]' 8.0
run 0 slice-convert few --cast=vector=int2 -o overflowed
expect_in "$stderr" vector

mkdir lr=0.1
run 0 slice-extract renamed 'm=1[5, 3:]' -o lr=0.1/new.npy
run 0 slice-convert renamed --set='m=1[0, 1:3]=lr=0.1/new.npy' --cast=m=1=int32 -o patched
expect_values patched 'm=1[0]' '0, 28, 29, 3, 4'
run 1 slice-convert renamed --set='m=1=lr=0.1/new.npy' -o none
expect_in "$stderr" m=1 '[6, 5]' '[2]'
run 1 slice-convert renamed --set='vectr=lr=0.1/new.npy' -o none
expect_in "$stderr" "'vectr'"
run 1 slice-convert renamed --set='vec*=lr=0.1/new.npy' -o none
run 1 slice-convert renamed --set=vector=few -o none
expect_in "$stderr" 'holds 3 tensors'

run 0 slice-convert renamed --partition='m=1=-1:2' -o split
run 0 slice-inspect --json split
expect_in "$stdout" ':0,3"' ':3,2"'
run 0 slice-convert split --partition='m*=0:1' -o joined
same_bytes joined.index renamed.index || fail 'joining should undo the partition'

run 0 slice-convert "$tf/v2_sparse" --to-dense=x -o dense
expect_values dense 'x[1]' '2.0, 0.0, 0.0, 0.0, 3.0'
run 0 slice-convert dense --to-sparse=x -o sparse
expect_values sparse x '1.0, 2.0, 3.0, 4.0'

# A slot goes even if its variable is excluded, and may itself be excluded too.
run 0 slice-convert "$TSL_SOURCE_DIR/examples/data" --drop-optimizer --exclude='*/bias' \
    --exclude='*/Adam' -o weights
expect_names weights dense/kernel embedding global_step logits/kernel vocabulary

run 0 slice-convert "$basic" --salvage -o sound
expect_empty "$stdout"
cp "$tf"/v2_sharded.* .
chmod u+w v2_sharded.*
rm v2_sharded.data-00001-of-00003
flip_bit v2_sharded.data-00002-of-00003 0
run 1 slice-convert v2_sharded --salvage -o rescued
expect_in "$stdout" v2_sharded.data-00002-of-00003
# Each line names what was lost once.
expect_in "$stdout" 'lost v2_sharded.data-00001-of-00003: it is missing' \
    'lost only1: v2_sharded.data-00001-of-00003 is missing' \
    'lost rows[6:10, :]: v2_sharded.data-00002-of-00003 is damaged'
cat "$stdout" "$stderr" >told
expect_in told only1 v2_sharded.data-00001-of-00003
expect_values rescued 'rows[0, :2]' '0.0, 1.0'
echo junk | cat "$tf/v1_basic" - >longer
run 1 slice-convert longer --salvage -o whole
expect_in "$stdout" 'damaged longer: 5 bytes follow its end'
expect_not_in "$stdout" lost
run 0 slice-diff whole "$tf/v1_basic"

# A flaw that opening finds is told once: as a loss or a fault, and not as a note too.
run 0 slice-convert "$basic" --include=matrix -o padded.safetensors
echo more >>padded.safetensors
for command in 'slice-convert --salvage -o unpadded' 'slice-inspect --verify'; do
    # shellcheck disable=SC2086 # Several words.
    run 1 $command padded.safetensors
    expect_in "$stdout" padded.safetensors
    expect_not_in "$stderr" 'note: padded.safetensors'
done

for flag in --rename=a --rename='(=b' --rename='a=\1' --rename=a=b=c --rename==b --cast=float17 \
    --cast=string --cast==int8 --set=a --set=a= --partition=a --partition=a=0 --partition=a=0:0 \
    --part=1 --part=2/2 --part=0/0 second-path; do
    run 2 slice-convert missing "$flag" -o none
done

# There may be more --set flags than stack for each, or file descriptors.
save_zeros wide.npy 600 1
run 0 slice-extract "$tf/v2_basic" 'matrix[:1, 1:2]' -o one.npy
cp one.npy same.npy
flags=$(seq 0 4 599 | awk '{ print "--set=wide[" $1 ":" $1 + 1 "]=one.npy --set=wide[" $1 + 2 ":" $1 + 3 "]=same.npy" }')
run 0 sh -fc "ulimit -n 128 && exec slice-convert wide.npy $(printf %s "$flags" | tr '\n' ' ') -o striped.npy"
expect_values striped.npy 'striped[596:, 0]' '1.0, 0.0, 1.0, 0.0'
