libinternal_la_SOURCES += \
	lib/format/keras/archive.c \
	lib/format/keras/hdf5.h \
	lib/format/keras/hdf5_checksum.c \
	lib/format/keras/hdf5_dataset.c \
	lib/format/keras/hdf5_file.c \
	lib/format/keras/hdf5_group.c \
	lib/format/keras/hdf5_object.c \
	lib/format/keras/keras.c \
	lib/format/keras/keras.h \
	lib/format/keras/layers.c \
	lib/format/keras/shards.c \
	lib/format/keras/weights.c

tests_unit_tap_SOURCES += \
	tests/format/keras/hdf5_test.c \
	tests/format/keras/keras_test.c
