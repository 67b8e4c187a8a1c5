PROTOS = \
	proto/bundle.proto \
	proto/object_graph.proto \
	proto/saved_slices.proto \
	proto/tensor.proto

nodist_libinternal_la_SOURCES = \
	proto/bundle.pb-c.c \
	proto/object_graph.pb-c.c \
	proto/saved_slices.pb-c.c \
	proto/tensor.pb-c.c

BUILT_SOURCES += $(PROTOS:.proto=.pb-c.c)
CLEANFILES += $(PROTOS:.proto=.pb-c.c) $(PROTOS:.proto=.pb-c.h)
EXTRA_DIST += $(PROTOS)

SUFFIXES = .proto .pb-c.c
.proto.pb-c.c:
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=$(builddir) $<
