libinternal_la_SOURCES += \
	lib/ops/bins.c \
	lib/ops/bins.h \
	lib/ops/comparison.c \
	lib/ops/comparison.h \
	lib/ops/edit_distance.c \
	lib/ops/join.c \
	lib/ops/statistics.c \
	lib/ops/statistics.h \
	lib/ops/sums.c \
	lib/ops/sums.h \
	lib/ops/tally.c \
	lib/ops/tally.h \
	lib/ops/widen.c \
	lib/ops/widen.h

tests_unit_tap_SOURCES += \
	tests/ops/bins_test.c \
	tests/ops/comparison_test.c \
	tests/ops/edit_distance_test.c \
	tests/ops/join_test.c \
	tests/ops/statistics_test.c \
	tests/ops/widen_test.c
