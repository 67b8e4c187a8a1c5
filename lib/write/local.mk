libinternal_la_SOURCES += \
	lib/write/expand.c \
	lib/write/expand.h \
	lib/write/link.c \
	lib/write/link_tensors.c \
	lib/write/link_tensors.h \
	lib/write/output.c \
	lib/write/output.h \
	lib/write/plan.c \
	lib/write/plan.h \
	lib/write/plan_pieces.c \
	lib/write/save.c \
	lib/write/save.h \
	lib/write/spool.c \
	lib/write/spool.h \
	lib/write/state_file.h \
	lib/write/writer.c \
	lib/write/writer_commit.c \
	lib/write/writer_state.h \
	lib/write/writer_values.c
