#!/bin/sh
# --step in every tool, and slice-inspect --steps.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

# save_step NUMBER BYTES: a step whose tensors `a` and `b` are [0, 0] and [0, BYTES as a float32].
save_step() {
    save_zeros a.npy 1 2
    save_zeros b.npy 1 2
    printf '%b' "$2" | dd of=b.npy bs=1 seek=134 conv=notrunc 2>/dev/null
    run 0 slice-merge a.npy b.npy -o "run/step_$1"
}
mkdir run
save_step 5 '\0\0100'      # 2
save_step 10 '\0200\0100'  # 4
save_step 20 '\0200\0177'  # Infinity
save_step 100 '\0300\0177' # NaN

expect_values run b '0.0, "nan"'
expect_in "$stderr" 'using step_100, the latest step in run'
run 0 slice-inspect run --step=5 'b[0, 1]'
expect_stdout 2.0
run 0 slice-extract run --step 10 b -o ten.safetensors
expect_values ten.safetensors b '0.0, 4.0'
run 0 slice-convert run --step=5 --set=a=ten.safetensors -o five
expect_values five a '0.0, 4.0'
expect_values five b '0.0, 2.0'
run 1 slice-inspect run --step=6
expect_in "$stderr" 'run has no step 6; it has 5, 10, 20, 100'

# Several inputs.
run 1 slice-diff run run --step=5,10
run 1 slice-diff run run --step=5 --step=10
run 0 slice-diff run ten.safetensors --step=10, b
run 2 slice-diff run ten.safetensors --step=10 b
expect_in "$stderr" 'ten.safetensors has no steps'
run 0 slice-merge run --mean --step=5,10 -o mean
expect_values mean b '0.0, 3.0'
run 2 slice-merge run run --mean --step=5,10,20 -o never
expect_in "$stderr" '3 steps for 2 inputs'
for flags in --step= '--step=,' --step=-1 --step=x --step=1,2 '--steps --step=5' '--steps --tree' \
    '--steps --all' '--steps b' '--steps --stats b[1.5]'; do
    # shellcheck disable=SC2086 # Several flags.
    run 2 slice-inspect run $flags
done

run 0 slice-inspect run --steps
expect_lines <<'END'
step  path
   5  run/step_5
  10  run/step_10
  20  run/step_20
 100  run/step_100

4 steps
END
run 0 slice-inspect run --steps --json
expect_in "$stdout" '{"step": 10, "path": "run/step_10"}'
run 0 slice-inspect run --steps --stats
expect_lines <<'END'
step  tensors  max abs  rms  nan  inf  non-finite
   5        2        2    1    0    0
  10        2        4    2    0    0
  20        2        0    0    0    1  b
 100        2        0    0    1    0  b

4 steps
The first NaN or infinity is in step 20: b at [0, 1]
END
run 0 slice-inspect run --steps --stats a 'b[:, 0]'
expect_in "$stdout" '4 steps, all finite'
run 0 slice-inspect run --steps --stats --json '*[0]'
expect_in "$stdout" '"first_non_finite": {"step": 20, "name": "b", "index": "0", "at": [1]}'
run 0 slice-inspect run --steps --stats --csv
expect_in "$stdout" step,path,tensors,max_absolute,rms,nan,inf,first_non_finite,error \
    20,run/step_20,2,0.0,0.0,0,1,b,

# "All finite" says nothing of values that were never saved.
mkdir gaps
run 0 slice-extract run/step_100 'b[:, :1]' --keep-position --allow-gaps -o gaps/step_1
run 0 slice-inspect gaps --steps --stats
expect_in "$stderr" 'step 1: b has gaps'

# A run that diverges has values whose squares no double can hold.
mkdir huge
printf '\223NUMPY\1\0v\0%-117s\n\0\0\0\0\0\0\0\160' \
    "{'descr': '<f8', 'fortran_order': False, 'shape': (1,), }" >huge/step_1.npy
run 0 slice-inspect huge --steps --stats
expect_in "$stdout" '3.10504e+231  3.10504e+231'

# A list in a pipe is used up by the first step.
echo 0 | run 1 slice-inspect run --steps --stats 'b[@/dev/stdin]'
expect_in "$stderr" 'step 10: /dev/stdin lists nothing; a pipe can be read only once'

# Damage to a step's index or to its values does not hide the other steps.
truncate -s 20 run/step_5.index
flip_bit run/step_10.data-00000-of-00001 0
run 1 slice-inspect run --steps --stats
expect_in "$stderr" 'step 5: ' 'step 10: '
expect_in "$stdout" failed '4 steps, of which 2 could not be read in full' \
    'that could be read is in step 20'
run 1 slice-inspect run --steps --stats --json
expect_in "$stdout" '"error": "' '"step": 100'
run 1 slice-inspect run --steps --stats c
expect_not_in "$stdout" finite

run 0 slice-convert five -o run/best
run 1 slice-inspect run
expect_in "$stderr" 'and also best' --step=N

# Orbax writes a step in place in an object store, and records when it is committed.
copy_data zarr/run orbax
cp -R orbax/step_10 orbax/step_11
cp -R orbax/step_10 orbax/step_12.orbax-checkpoint-tmp-3
echo '{"init_timestamp_nsecs": 1}' >orbax/step_11/_CHECKPOINT_METADATA
run 0 slice-inspect orbax --steps --tsv
printf 'step\tpath\n9\torbax/step_9\n10\torbax/step_10\n' | expect_lines
expect_in "$stderr" 'step_11 is not a finished step'
