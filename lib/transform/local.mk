libinternal_la_SOURCES += \
	lib/transform/agreement.c \
	lib/transform/average.c \
	lib/transform/average.h \
	lib/transform/cast.c \
	lib/transform/collage.c \
	lib/transform/collage.h \
	lib/transform/collage_entries.c \
	lib/transform/concat.c \
	lib/transform/concat.h \
	lib/transform/density.c \
	lib/transform/derive.c \
	lib/transform/derive.h \
	lib/transform/drop_optimizer.c \
	lib/transform/entry_list.c \
	lib/transform/entry_list.h \
	lib/transform/extract.c \
	lib/transform/mean.c \
	lib/transform/mean_values.c \
	lib/transform/mean_values.h \
	lib/transform/merge.c \
	lib/transform/merge_graphs.c \
	lib/transform/merge_graphs.h \
	lib/transform/partition.c \
	lib/transform/patch.c \
	lib/transform/relabel.c \
	lib/transform/relabel.h \
	lib/transform/rename.c \
	lib/transform/rewriter.c \
	lib/transform/rewriter.h \
	lib/transform/salvage.c \
	lib/transform/select.c \
	lib/transform/share.c \
	lib/transform/slot_names.c \
	lib/transform/slot_names.h \
	lib/transform/sources.c \
	lib/transform/sources.h \
	lib/transform/view.c \
	lib/transform/view.h

tests_unit_tap_SOURCES += \
	tests/transform/cast_test.c \
	tests/transform/density_test.c \
	tests/transform/drop_optimizer_test.c \
	tests/transform/extract_test.c \
	tests/transform/mean_test.c \
	tests/transform/merge_test.c \
	tests/transform/partition_test.c \
	tests/transform/patch_test.c \
	tests/transform/readers.c \
	tests/transform/readers.h \
	tests/transform/rename_test.c \
	tests/transform/salvage_test.c \
	tests/transform/select_test.c \
	tests/transform/share_test.c \
	tests/transform/sparse_property_test.c
