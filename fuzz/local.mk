FUZZ_SOURCES = \
	fuzz/exercise.c \
	fuzz/exercise.h \
	fuzz/targets.c \
	fuzz/targets.h

check_PROGRAMS += fuzz/replay
TESTS += fuzz/replay
fuzz_replay_SOURCES = $(FUZZ_SOURCES) fuzz/replay.c
fuzz_replay_LDADD = libinternal.la

# Needs clang; scripts/fuzz builds it.
EXTRA_PROGRAMS += fuzz/libfuzzer
fuzz_libfuzzer_SOURCES = $(FUZZ_SOURCES) fuzz/libfuzzer.c
fuzz_libfuzzer_LDADD = libinternal.la
fuzz_libfuzzer_LDFLAGS = -fsanitize=fuzzer

CLEANFILES += fuzz/libfuzzer
EXTRA_DIST += fuzz/corpus fuzz/words.dict
