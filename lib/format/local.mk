libinternal_la_SOURCES += \
	lib/format/format.h \
	lib/format/proto_values.h
