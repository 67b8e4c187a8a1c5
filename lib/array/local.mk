libinternal_la_SOURCES += \
	lib/array/array.h \
	lib/array/cast.h
