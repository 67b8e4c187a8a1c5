libinternal_la_SOURCES += \
	lib/catalog/catalog.h \
	lib/catalog/piece.h \
	lib/catalog/tensor.h
