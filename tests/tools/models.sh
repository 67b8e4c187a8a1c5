#!/bin/sh
# Model folders, one file for each rank, weighted means, variables' names and the order of tables.
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

expect_files() {
    run 0 ls -A "$1"
    shift
    printf '%s\n' "$@" | expect_lines
}

run 0 slice-convert "$tf/v2_basic" --exclude=words --max-shard-size=200 -o model/
run 0 slice-inspect model
expect_in "$stdout" 'metadata format: pt'
echo '{"torch_dtype": "float32"}' >model/config.json
echo words >model/vocab.txt
mkdir model/original
touch model/.gitattributes model/optimizer.pt

run 0 slice-convert model --cast=bf16 --dry-run -o half/
expect_in "$stdout" 'to half/config.json with the dtype bfloat16'
[ ! -e half ] || fail 'a dry run should write nothing'
run 0 slice-convert model --cast=bf16 -o half/
expect_in "$stderr" 'did not copy model/original'
expect_files half config.json model.safetensors vocab.txt
expect_in half/config.json '"bfloat16"'
run 1 slice-convert model -o half/
run 0 slice-convert model --cast=matrix=fp16 --force -o half/
same_bytes half/config.json model/config.json || fail 'a cast of some floats should change nothing'
run 0 slice-convert half --cast=f64 --force -o half/
expect_in half/config.json '"float64"'
run 0 slice-convert half --format=torch -o half/
expect_in "$stderr" 'half/model.safetensors stays'
expect_files half config.json model.safetensors pytorch_model.bin vocab.txt
run 0 slice-convert half/pytorch_model.bin -o set.bin.index.json
expect_in "$stderr" '(torch)'

mkdir taken
echo mine >taken/vocab.txt
run 1 slice-convert model -o taken/
expect_files taken vocab.txt

run 0 slice-convert model --partition='matrix=0:3' --ranks=3 -o 'rank-{}/'
expect_files rank-2 config.json model.safetensors vocab.txt
run 0 slice-extract model 'matrix[part(2,3)]' -o last.npz
run 0 slice-diff rank-2 last.npz matrix
run 2 slice-extract model 'matrix[part(3,3)]' -o beyond.npz
run 0 slice-merge rank-2 rank-0 rank-1 -o merged/
expect_files merged config.json model.safetensors vocab.txt
expect_not_in merged/model.safetensors DCP_SHARDING_INFO
run 0 slice-diff merged model
run 1 slice-merge rank-0 rank-1 -o short/
expect_in "$stderr" 'a rank is missing' '[4:6, 0:5]'

# A renamed slice keeps its place, and the cut follows the rules.
run 0 slice-convert model -e 'transpose matrix' --partition='matrix=0:2' --ranks=2 -o 't-{}.safetensors'
run 0 slice-convert t-0.safetensors --rename=matrix=m -o u-0.safetensors
run 0 slice-convert t-1.safetensors --rename=matrix=m -o u-1.safetensors
run 0 slice-merge u-1.safetensors u-0.safetensors -o u.npz
run 0 slice-diff model u.npz -e 'transpose matrix' -e 'rename matrix m'

run 0 slice-convert model -e 'transpose matrix' --partition='matrix=0:2' -o turned
run 0 slice-inspect turned matrix --slices
expect_in "$stdout" '[0:3, :]' '[3:5, :]'
run 1 slice-convert model -e 'rename matrix m' --partition='matrix=0:2' -o renamed
expect_in "$stderr" "matches the output's names"

run 0 slice-convert "$tf/v2_basic" --partition='words=1:3' --ranks=3 -o 'words-{}'
run 0 slice-merge words-?.index --concat=words=1 -o words
run 0 slice-diff words "$tf/v2_basic"

run 2 slice-convert model --ranks=2 -o one.safetensors
run 2 slice-convert model --ranks=2 --partition=matrix=0:3 -o 'r{}'
run 2 slice-convert model --ranks=2 --part=0/2 -o 'r{}'

run 0 slice-extract "$tf/v2_basic" 'matrix[0, :2]' -o a
run 0 slice-extract "$tf/v2_basic" 'matrix[1, :2]' -o b
run 0 slice-merge --mean a b --weights=3,1 -o blend
expect_values blend matrix '1.25, 2.25'
run 0 slice-merge --mean a b --weights=-1e308,1.5e308 -o beyond
expect_values beyond matrix '15.0, 16.0'
for weights in 1 1,2,3 1,-1 1,nan '1,' 1,x; do
    run 2 slice-merge --mean a b --weights=$weights -o bad
done
run 2 slice-merge a b --weights=1,1 -o bad

run 0 slice-convert "$tf/training/ckpt-1" --names=variable -o named.npz
expect_names named.npz bias kernel save_counter step
run 0 slice-diff "$tf/training/ckpt-1" named.npz --names=variable
run 2 slice-inspect a --names=other

run 0 slice-convert model --include=matrix --include=cube --include=vector --rename=matrix=n.layer10 \
    --rename=cube=n.layer2 --rename=vector=n.layer02 -o layers
expect_names layers n.layer02 n.layer10 n.layer2
for command in 'slice-inspect layers' 'slice-inspect layers --tree' 'slice-inspect layers --stats' \
    'slice-diff layers a'; do
    $command >table || true
    [ "$(grep -o 'layer[0-9][0-9]*' table | xargs)" = 'layer2 layer02 layer10' ] ||
        fail "$command should sort numbers by value"
done
