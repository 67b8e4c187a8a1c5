libinternal_la_SOURCES += \
	lib/feed/cast.h \
	lib/feed/chunks.h \
	lib/feed/feed.h \
	lib/feed/memory.h \
	lib/feed/mosaic.h \
	lib/feed/stored.h
