#include "inspect/outline.h"

#include <stdlib.h>
#include <string.h>

#include <tensorslice/graph.h>

static char *copy_string(tsl_string text)
{
    return cli_copy(text.size > 0 ? text.data : "", text.size);
}

static outline_node *add_node(outline *tree, tsl_string label, size_t depth,
                              const tsl_tensor *tensor)
{
    tree->nodes = cli_grow(tree->nodes, tree->count, sizeof *tree->nodes);
    tree->nodes[tree->count] =
        (outline_node){copy_string(label), label.size, depth, .tensor = tensor};
    return &tree->nodes[tree->count++];
}

/* Going backwards, a node comes straight after all its descendants. */
static void sum_subtrees(outline *tree)
{
    struct level {
        uint64_t tensor_count;
        uint64_t bytes;
        bool has_nodes;
    } *levels = cli_allocate(tree->count + 1, sizeof *levels);

    for (size_t i = tree->count; i-- > 0;) {
        outline_node *node = &tree->nodes[i];
        struct level *siblings = &levels[node->depth];
        struct level *children = siblings + 1;
        node->tensor_count = children->tensor_count + (node->tensor != NULL);
        node->bytes = children->bytes + (node->tensor ? tsl_tensor_bytes(node->tensor) : 0);
        node->is_last = !siblings->has_nodes;
        *children = (struct level){0};
        *siblings = (struct level){siblings->tensor_count + node->tensor_count,
                                   siblings->bytes + node->bytes, true};
    }
    free(levels);
}

/* TensorFlow parts its names with slashes, and PyTorch with dots. */
static char choose_separator(const cli_picks *picks)
{
    for (size_t i = 0; i < picks->count; i++)
        if (strchr(tsl_tensor_name(picks->items[i].tensor).data, '/'))
            return '/';
    return '.';
}

static tsl_string name_after(const tsl_pick *pick, size_t offset)
{
    tsl_string name = tsl_tensor_name(pick->tensor);
    return (tsl_string){name.data + offset, name.size - offset};
}

/* The bytes in the whole components, each with its separator, that both names start with. */
static size_t shared_folders(tsl_string a, tsl_string b, char separator)
{
    size_t shared = 0;
    for (size_t at = 0; at < a.size && at < b.size && a.data[at] == b.data[at]; at++)
        if (a.data[at] == separator)
            shared = at + 1;
    return shared;
}

/* All the names start with the same `offset` bytes. A folder with one child merges with it. */
static void add_names(outline *tree, const tsl_pick *picks, size_t count, size_t offset,
                      size_t depth, char separator)
{
    for (size_t first = 0, end; first < count; first = end) {
        tsl_string name = name_after(&picks[first], offset);
        size_t folder = name.size;
        for (end = first + 1; end < count; end++) {
            size_t shared = shared_folders(name, name_after(&picks[end], offset), separator);
            if (shared == 0)
                break;
            folder = shared;
        }
        bool is_leaf = end - first == 1;
        add_node(tree, (tsl_string){name.data, folder}, depth,
                 is_leaf ? picks[first].tensor : NULL);
        if (!is_leaf)
            add_names(tree, picks + first, end - first, offset + folder, depth + 1, separator);
    }
}

outline outline_of_names(const cli_picks *picks)
{
    outline tree = {0};
    add_node(&tree, text_of(""), 0, NULL);
    add_names(&tree, picks->items, picks->count, 0, 1, choose_separator(picks));
    sum_subtrees(&tree);
    return tree;
}

static tsl_string attribute_of(const tsl_tensor *tensor)
{
    tsl_string name = tsl_tensor_name(tensor);
    const char *slash = memrchr(name.data, '/', name.size);
    const char *start = slash ? slash + 1 : name.data;
    return (tsl_string){start, (size_t)(name.data + name.size - start)};
}

static void free_node(outline_node *node)
{
    free(node->label);
    free(node->same_as);
    free(node->variable);
}

/* Removes the latest objects, from `depth` down, if they hold nothing. Keras has many such. */
static void drop_empty_objects(outline *tree, size_t depth)
{
    while (tree->count > 1) {
        outline_node *last = &tree->nodes[tree->count - 1];
        if (last->depth < depth || last->tensor || last->same_as)
            return;
        free_node(last);
        tree->count--;
    }
}

static bool add_object(void *user, const tsl_graph_node *object)
{
    outline *tree = user;
    size_t depth = (size_t)object->depth;
    size_t count = object->is_alias ? 0 : object->tensor_count;
    bool is_variable = count == 1 && depth > 0 &&
                       strcmp(attribute_of(object->tensors[0]).data, "VARIABLE_VALUE") == 0;

    drop_empty_objects(tree, depth);
    outline_node *node =
        add_node(tree, object->name, depth, is_variable ? object->tensors[0] : NULL);
    if (object->is_alias)
        node->same_as = copy_string(object->path);
    if (object->full_name.size > 0)
        node->variable = copy_string(object->full_name);
    for (size_t i = 0; !is_variable && i < count; i++)
        add_node(tree, attribute_of(object->tensors[i]), depth + 1, object->tensors[i]);
    return true;
}

outline outline_of_graph(const tsl_reader *reader)
{
    outline tree = {0};
    tsl_error err;
    cli_require(tsl_graph_walk(reader, add_object, &tree, &err), &err);
    drop_empty_objects(&tree, 1);
    if (tree.count == 0)
        add_node(&tree, text_of(""), 0, NULL);
    sum_subtrees(&tree);
    return tree;
}

void outline_free(outline *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        free_node(&tree->nodes[i]);
    free(tree->nodes);
}
