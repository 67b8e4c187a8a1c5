libinternal_la_SOURCES += \
	lib/base/arena.c \
	lib/base/arena.h \
	lib/base/buffer.c \
	lib/base/buffer.h \
	lib/base/bytes.h \
	lib/base/checked.h \
	lib/base/cpu_quota.c \
	lib/base/cpu_quota.h \
	lib/base/dtype.c \
	lib/base/dtype.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/hints.c \
	lib/base/hints.h \
	lib/base/listener.c \
	lib/base/listener.h \
	lib/base/memory.c \
	lib/base/memory.h \
	lib/base/options.c \
	lib/base/options.h \
	lib/base/parallel.c \
	lib/base/parallel.h \
	lib/base/radix.c \
	lib/base/radix.h \
	lib/base/random.h \
	lib/base/shape.c \
	lib/base/shape.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/vector.h

tests_unit_tap_SOURCES += \
	tests/base/arena_test.c \
	tests/base/checked_test.c \
	tests/base/cpu_quota_test.c \
	tests/base/dtype_test.c \
	tests/base/error_test.c \
	tests/base/hints_test.c \
	tests/base/listener_test.c \
	tests/base/memory_test.c \
	tests/base/options_test.c \
	tests/base/parallel_test.c \
	tests/base/radix_test.c \
	tests/base/shape_test.c \
	tests/base/text_test.c
