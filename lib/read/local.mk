libinternal_la_SOURCES += \
	lib/read/sparse_group.c \
	lib/read/sparse_group.h \
	lib/read/sparse_parts.c \
	lib/read/sparse_parts.h
