libinternal_la_SOURCES += \
	lib/format/format.h \
	lib/format/proto_values.h \
	lib/format/tf_names.c \
	lib/format/tf_names.h
