#include "vectors/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_parse.h>

typedef struct builder {
    tree *root;
    tree *open;
    char key[sizeof((tree *)NULL)->key];
} builder;

static tree *add(builder *b, const void *text, size_t size)
{
    tree *node = calloc(1, sizeof *node + size + 1), *parent = b->open;
    if (!node)
        return NULL;
    memcpy(node->key, b->key, sizeof node->key);
    memcpy(node->text, text, size);
    node->size = size;
    node->parent = parent;
    if (!parent)
        return b->root = node;
    parent->count++;
    *(parent->last ? &parent->last->next : &parent->first) = node;
    return parent->last = node;
}

static int on_null(void *b)
{
    tree *node = add(b, "", 0);
    if (node)
        node->is_null = true;
    return node != NULL;
}

static int on_bool(void *b, int value)
{
    return add(b, value ? "1" : "0", 1) != NULL;
}

static int on_number(void *b, const char *text, size_t size)
{
    return add(b, text, size) != NULL;
}

static int on_string(void *b, const unsigned char *text, size_t size)
{
    return add(b, text, size) != NULL;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    builder *b = context;
    snprintf(b->key, sizeof b->key, "%.*s", (int)size, (const char *)text);
    return true;
}

static int on_open(void *context)
{
    builder *b = context;
    b->open = add(b, "", 0);
    return b->open != NULL;
}

static int on_close(void *context)
{
    builder *b = context;
    b->open = b->open->parent;
    return true;
}

tree *tree_parse(const char *line, size_t size)
{
    static const yajl_callbacks callbacks = {on_null,   on_bool,   NULL,    NULL,
                                             on_number, on_string, on_open, on_key,
                                             on_close,  on_open,   on_close};
    builder b = {0};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &b);
    bool parsed = yajl_parse(parser, (const unsigned char *)line, size) == yajl_status_ok &&
                  yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    if (!parsed)
        tree_free(b.root);
    return parsed ? b.root : NULL;
}

void tree_free(tree *root)
{
    for (tree *next; root; root = next) {
        next = root->next;
        tree_free(root->first);
        free(root);
    }
}

const tree *tree_member(const tree *object, const char *key)
{
    for (const tree *member = object->first; member; member = member->next) {
        if (strcmp(member->key, key) == 0 && !member->is_null)
            return member;
    }
    return NULL;
}
