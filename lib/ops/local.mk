libinternal_la_SOURCES += \
	lib/ops/comparison.c \
	lib/ops/comparison.h \
	lib/ops/edit_distance.c \
	lib/ops/join.c \
	lib/ops/statistics.c \
	lib/ops/statistics.h \
	lib/ops/sums.c \
	lib/ops/sums.h \
	lib/ops/vector.h
