libinternal_la_SOURCES += \
	lib/io/path.h \
	lib/io/sink.c \
	lib/io/sink.h \
	lib/io/source.h \
	lib/io/stage.c \
	lib/io/stage.h
