libinternal_la_SOURCES += \
	lib/slice/bands.h \
	lib/slice/boxes.h \
	lib/slice/layout.h \
	lib/slice/selection.h \
	lib/slice/window.h
