libinternal_la_SOURCES += \
	lib/codec/crc.h \
	lib/codec/messages.h \
	lib/codec/segment.h \
	lib/codec/slice_key.h \
	lib/codec/stream.h \
	lib/codec/varint.h
