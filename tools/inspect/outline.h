/* A checkpoint as a tree, made from its names or from its object graph. */
#ifndef TOOLS_INSPECT_OUTLINE_H
#define TOOLS_INSPECT_OUTLINE_H

#include "inspect/job.h"

typedef struct outline_node {
    char *label; /* May hold any bytes. */
    size_t label_size;
    size_t depth;
    const tsl_tensor *tensor; /* Unless NULL, the node is this tensor. */
    char *same_as;            /* Unless NULL, the path at which this object is shown in full. */
    char *variable;           /* Unless NULL, the name that the program gave the variable. */
    /* Of the subtree, the node included. */
    uint64_t tensor_count;
    uint64_t bytes;
    bool is_last; /* Of its parent's children. */
} outline_node;

/* Each node comes before its children. The first is the root. */
typedef struct outline {
    outline_node *nodes;
    size_t count;
} outline;

/* The picks are in the order of names. */
outline outline_of_names(const cli_picks *picks);
outline outline_of_graph(const tsl_reader *reader);
void outline_free(outline *tree);

#endif
