/* One line of JSON as a tree. Unlike yajl's own tree, it keeps a NUL in a string. */
#ifndef TESTS_VECTORS_TREE_H
#define TESTS_VECTORS_TREE_H

#include <tensorslice/core.h>

typedef struct tree {
    struct tree *parent, *first, *last, *next;
    size_t count; /* Of children. */
    char key[32];
    bool is_null;
    size_t size;
    char text[]; /* A string, or a number as it was written. A bool is "0" or "1". */
} tree;

/* NULL if the line is malformed. */
tree *tree_parse(const char *line, size_t size);
void tree_free(tree *root);

/* NULL if there is no such member, or it is null. */
const tree *tree_member(const tree *object, const char *key);

#endif
