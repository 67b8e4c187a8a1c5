check_PROGRAMS += examples/write_shards
examples_write_shards_LDADD = libtensorslice.la
TESTS += tests/write/write_shards.sh
EXTRA_DIST += tests/write/write_shards.sh
