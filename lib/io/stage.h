/* What sink.c and stage.c share. Everything else uses io/sink.h. */
#ifndef TSLI_IO_STAGE_H
#define TSLI_IO_STAGE_H

#include <sys/stat.h>

#include "base/arena.h"
#include "io/sink.h"

#define TSLI_OPEN_SINKS 16

/* A descriptor, and the run of bytes that waits to be written to it. */
typedef struct tsli_sink_slot {
    tsli_sink *sink; /* NULL if the slot is free. */
    int fd;
    uint8_t *run;
    uint64_t run_offset;
    size_t run_size;
} tsli_sink_slot;

struct tsli_sink {
    tsli_stage *stage;
    tsli_sink *older;
    const char *path; /* Where the file is now. */
    const char *home; /* For a withdrawn file: where it goes back to. */
    tsli_sink_slot *slot;
    uint64_t size;
    bool foreign; /* A link to a file that the stage did not write. */
    bool created;
    bool closed;
    bool published;
    tsli_sink *pending_before;
};

struct tsli_stage {
    tsli_arena arena;
    const char *path;
    char *folder;
    bool sync;
    mode_t mode;                  /* Of new files, before the umask. */
    const tsli_progress *unasked; /* Its caller has yet to be asked whether to go on. */
    uint64_t token;               /* Sets its temporary names apart from those of other writers. */
    size_t sink_count;
    tsli_sink *newest;
    tsli_sink *pending; /* The latest that was placed or withdrawn since the last publish. */
    struct tsli_new_folder *new_folders;
    tsli_sink_slot slots[TSLI_OPEN_SINKS];
    size_t next_slot;
};

tsl_status tsli_sink_read_at(tsli_sink *sink, uint64_t offset, void *data, size_t size,
                             tsl_error *err);

/* Creates the file of a new sink. */
tsl_status tsli_sink_create(tsli_sink *sink, tsl_error *err);

#endif
