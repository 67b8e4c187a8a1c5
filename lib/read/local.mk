libinternal_la_SOURCES += \
	lib/read/sparse_group.h
