libinternal_la_SOURCES += \
	lib/format/format.c \
	lib/format/format.h \
	lib/format/proto_values.c \
	lib/format/proto_values.h \
	lib/format/scatter.c \
	lib/format/scatter.h \
	lib/format/tf_names.c \
	lib/format/tf_names.h \
	lib/format/tf_old_output.c \
	lib/format/tf_old_output.h \
	lib/format/tf_probe.c \
	lib/format/tf_probe.h \
	lib/format/tf_slices.c \
	lib/format/tf_slices.h \
	lib/format/tf_state.c \
	lib/format/tf_state.h \
	lib/format/tf_v1/blocks.c \
	lib/format/tf_v1/blocks.h \
	lib/format/tf_v1/format.c \
	lib/format/tf_v1/read.c \
	lib/format/tf_v1/read.h \
	lib/format/tf_v1/write.c \
	lib/format/tf_v1/write.h \
	lib/format/tf_v1/write_records.h \
	lib/format/tf_v1/write_table.c \
	lib/format/tf_v1/write_values.c \
	lib/format/tf_v2/bundle.h \
	lib/format/tf_v2/decode.c \
	lib/format/tf_v2/decode.h \
	lib/format/tf_v2/format.c \
	lib/format/tf_v2/read.c \
	lib/format/tf_v2/read.h \
	lib/format/tf_v2/write.c \
	lib/format/tf_v2/write.h \
	lib/format/tf_v2/write_data.c \
	lib/format/tf_v2/write_index.c \
	lib/format/tf_v2/write_publish.c

tests_unit_tap_SOURCES += \
	tests/format/tf_v1_write_test.c \
	tests/format/tf_v2_write_test.c
