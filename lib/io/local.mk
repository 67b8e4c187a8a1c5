libinternal_la_SOURCES += \
	lib/io/path.h \
	lib/io/sink.h \
	lib/io/source.h
