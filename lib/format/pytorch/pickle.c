/*
 * The pickle machine. It has a stack of nodes, a stack of marks on that, and a memo.
 *
 * No opcode does more work than the bytes or the stack entries that it consumes, and nothing
 * recurses, so time and memory follow the size of the input.
 */
#include "format/pytorch/pickle.h"

#include <search.h>

#include <tensorslice/limits.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"

/* As Python's pickletools names them. */
enum {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_POP = '0',
    OP_POP_MARK = '1',
    OP_DUP = '2',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_BINFLOAT = 'G',
    OP_INT = 'I',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_LONG = 'L',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINPERSID = 'Q',
    OP_REDUCE = 'R',
    OP_BINSTRING = 'T',
    OP_SHORT_BINSTRING = 'U',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_DICT = 'd',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_INST = 'i',
    OP_LONG_BINGET = 'j',
    OP_LIST = 'l',
    OP_OBJ = 'o',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_LONG4 = 0x8b,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_BINUNICODE8 = 0x8d,
    OP_BINBYTES8 = 0x8e,
    OP_EMPTY_SET = 0x8f,
    OP_ADDITEMS = 0x90,
    OP_FROZENSET = 0x91,
    OP_NEWOBJ_EX = 0x92,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
    OP_BYTEARRAY8 = 0x96
};

/* Those of protocol 0, the extension registry, and buffers that are passed beside the pickle. */
static const char unsupported_opcodes[] = "FPSVgp\x82\x83\x84\x97\x98";

enum { HIGHEST_PROTOCOL = 5, SHARED_INTEGERS = 256 };

/* What follows an opcode: a little-endian number of `width` bytes, and perhaps that many more. */
static const struct {
    uint8_t width;
    bool has_text;
} operands[UINT8_MAX + 1] = {
    [OP_PROTO] = {1, false},
    [OP_FRAME] = {8, false},
    [OP_BININT1] = {1, false},
    [OP_BININT2] = {2, false},
    [OP_BININT] = {4, false},
    [OP_BINFLOAT] = {8, false},
    [OP_BINGET] = {1, false},
    [OP_LONG_BINGET] = {4, false},
    [OP_BINPUT] = {1, false},
    [OP_LONG_BINPUT] = {4, false},
    [OP_LONG1] = {1, true},
    [OP_LONG4] = {4, true},
    [OP_SHORT_BINSTRING] = {1, true},
    [OP_BINSTRING] = {4, true},
    [OP_SHORT_BINBYTES] = {1, true},
    [OP_BINBYTES] = {4, true},
    [OP_BINBYTES8] = {8, true},
    [OP_BYTEARRAY8] = {8, true},
    [OP_SHORT_BINUNICODE] = {1, true},
    [OP_BINUNICODE] = {4, true},
    [OP_BINUNICODE8] = {8, true},
};

typedef struct node_list {
    tsli_node **at;
    size_t count;
    size_t capacity;
} node_list;

typedef struct memo_entry {
    uint64_t index;
    tsli_node *node;
} memo_entry;

typedef struct machine {
    size_t size;
    tsl_string rest;
    tsli_arena *arena;
    tsli_pickle *out;
    node_list stack;
    size_t *marks; /* Heights of the stack. */
    size_t mark_count;
    size_t mark_capacity;
    /* Writers number the memo from 0 up. An entry out of that order goes in the tree. */
    node_list memo;
    void *memo_tree;
    size_t memo_tree_count;
    /* What simplify() may still copy. Without it, a pickle could have one text copied forever. */
    size_t copy_budget;
    tsli_node *integers[SHARED_INTEGERS];
} machine;

static tsl_status malformed(const char *why, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "%s", why);
}

/* The input. */

static tsl_status take(machine *m, uint64_t size, tsl_string *out, tsl_error *err)
{
    if (size > m->rest.size) {
        if (tsli_add_overflows(m->size - m->rest.size, size, &m->out->needed))
            m->out->needed = UINT64_MAX;
        return malformed("it is cut short", err);
    }
    *out = (tsl_string){m->rest.data, (size_t)size};
    m->rest = (tsl_string){m->rest.data + size, m->rest.size - (size_t)size};
    return TSL_SUCCESS;
}

static tsl_status take_number(machine *m, size_t width, uint64_t *out, tsl_error *err)
{
    tsl_string bytes;
    const tsl_status status = take(m, width, &bytes, err);
    *out = 0;
    if (status == TSL_SUCCESS)
        tsli_copy_bytes(out, bytes.data, width);
    return status;
}

static tsl_status take_line(machine *m, tsl_string *out, tsl_error *err)
{
    const char *end = memchr(m->rest.data, '\n', m->rest.size);
    const tsl_status status =
        take(m, (end ? (size_t)(end - m->rest.data) : m->rest.size) + 1, out, err);
    if (status == TSL_SUCCESS)
        out->size--;
    return status;
}

/* The stack. */

static tsl_status list_add(node_list *list, tsli_node *node, tsl_error *err)
{
    const tsl_status status =
        tsli_grow(&list->at, &list->capacity, list->count + 1, sizeof(tsli_node *), err);
    if (status == TSL_SUCCESS)
        list->at[list->count++] = node;
    return status;
}

static tsl_status too_many_values(tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_LIMIT, "it passes the limit of %d values", TSL_MAX_PICKLE_VALUES);
}

static tsl_status push(machine *m, tsli_node *node, tsl_error *err)
{
    return m->stack.count < TSL_MAX_PICKLE_VALUES ? list_add(&m->stack, node, err)
                                                  : too_many_values(err);
}

static tsl_status push_new(machine *m, tsli_node node, tsl_error *err)
{
    if (m->out->node_count == TSL_MAX_PICKLE_VALUES)
        return too_many_values(err);
    node.id = (uint32_t)m->out->node_count++;
    tsli_node *copy = tsli_arena_copy(m->arena, &node, sizeof node);
    return copy ? push(m, copy, err) : tsli_no_memory(err);
}

static tsl_status push_text(machine *m, tsli_node_kind kind, tsl_string text, tsl_error *err)
{
    return push_new(m, (tsli_node){.kind = (uint8_t)kind, .text = text}, err);
}

static tsli_node *top(const machine *m)
{
    return m->stack.at[m->stack.count - 1];
}

/* How many entries lie above the last mark, which hides those below it. */
static size_t height(const machine *m)
{
    return m->stack.count - (m->mark_count > 0 ? m->marks[m->mark_count - 1] : 0);
}

static tsl_status need(const machine *m, size_t count, tsl_error *err)
{
    return height(m) >= count ? TSL_SUCCESS : malformed("an opcode lacks its operands", err);
}

static tsl_status push_mark(machine *m, tsl_error *err)
{
    if (m->mark_count == TSL_MAX_PICKLE_VALUES)
        return too_many_values(err);
    const tsl_status status =
        tsli_grow(&m->marks, &m->mark_capacity, m->mark_count + 1, sizeof *m->marks, err);
    if (status == TSL_SUCCESS)
        m->marks[m->mark_count++] = m->stack.count;
    return status;
}

/* Numbers. */

static tsl_status push_integer(machine *m, int64_t value, tsl_error *err)
{
    const bool is_shared = value >= 0 && value < SHARED_INTEGERS;
    if (is_shared && m->integers[value])
        return push(m, m->integers[value], err);
    const tsl_status status =
        push_new(m, (tsli_node){.kind = TSLI_NODE_INT, .integer = value}, err);
    if (status == TSL_SUCCESS && is_shared)
        m->integers[value] = top(m);
    return status;
}

static tsl_status push_bool(machine *m, bool value, tsl_error *err)
{
    return push_new(m, (tsli_node){.kind = TSLI_NODE_BOOL, .integer = value}, err);
}

static tsl_status push_float(machine *m, uint64_t big_endian, tsl_error *err)
{
    const uint64_t bits = __builtin_bswap64(big_endian);
    tsli_node node = {.kind = TSLI_NODE_FLOAT};
    memcpy(&node.real, &bits, sizeof bits);
    return push_new(m, node, err);
}

/* An integer in two's complement, least byte first. */
static tsl_status push_long(machine *m, tsl_string bytes, tsl_error *err)
{
    const uint8_t *at = (const uint8_t *)bytes.data;
    const uint8_t sign = bytes.size > 0 && at[bytes.size - 1] >= 0x80 ? 0xff : 0;
    while (bytes.size > 1 && at[bytes.size - 1] == sign && (at[bytes.size - 2] ^ sign) < 0x80)
        bytes.size--;
    int64_t value = sign ? -1 : 0;
    if (bytes.size > sizeof value)
        return push_text(m, TSLI_NODE_BIG_INT, bytes, err);
    tsli_copy_bytes(&value, at, bytes.size);
    return push_integer(m, value, err);
}

/* Protocol 1 spells booleans and large integers as text. */
static tsl_status push_decimal(machine *m, tsl_error *err)
{
    /* Python refuses more, since converting them takes quadratic time. */
    enum { MOST_DIGITS = 4300 };
    tsl_string digits;
    const tsl_status status = take_line(m, &digits, err);
    if (status != TSL_SUCCESS)
        return status;
    if (digits.size == 2 && digits.data[0] == '0' &&
        (digits.data[1] == '0' || digits.data[1] == '1'))
        return push_bool(m, digits.data[1] == '1', err);
    const bool is_negative = tsli_string_starts_with(digits, "-");
    digits.size -= tsli_string_ends_with(digits, "L");
    if (digits.size <= (size_t)is_negative || digits.size > MOST_DIGITS)
        return malformed("an integer has no digits, or too many", err);

    const size_t size = digits.size / 2 + 2;
    uint8_t *bytes = tsli_arena_items(m->arena, size, 1);
    if (!bytes)
        return tsli_no_memory(err);
    for (size_t i = is_negative; i < digits.size; i++) {
        int carry = digits.data[i] - '0';
        if (carry < 0 || carry > 9)
            return malformed("an integer is not a number", err);
        if (is_negative)
            carry = -carry;
        for (size_t place = 0; place < size; place++) {
            carry += 10 * bytes[place];
            bytes[place] = (uint8_t)carry;
            carry = (carry - bytes[place]) / 256;
        }
    }
    return push_long(m, (tsl_string){(const char *)bytes, size}, err);
}

/* Containers. */

static tsl_status extend(machine *m, tsli_nodes *nodes, const void *added, size_t count,
                         tsl_error *err)
{
    const size_t needed = nodes->count + count;
    if (needed > TSL_MAX_PICKLE_VALUES)
        return too_many_values(err);
    if (needed > nodes->capacity) {
        const size_t capacity = TSLI_MAX(needed, 2 * (size_t)nodes->capacity);
        const tsli_node **at = tsli_arena_alloc(m->arena, capacity * sizeof(tsli_node *));
        if (!at)
            return tsli_no_memory(err);
        tsli_copy_bytes(at, nodes->at, nodes->count * sizeof(tsli_node *));
        nodes->at = at;
        nodes->capacity = (uint32_t)capacity;
    }
    if (count > 0)
        memcpy(nodes->at + nodes->count, added, count * sizeof(tsli_node *));
    nodes->count = (uint32_t)needed;
    return TSL_SUCCESS;
}

/* Moves the top `count` entries into a node, as the items or the pairs of a `kind`. */
static tsl_status move_into(machine *m, tsli_node *node, tsli_node_kind kind, size_t count,
                            tsl_error *err)
{
    if (kind == TSLI_NODE_DICT && count % 2 != 0)
        return malformed("a key has no value", err);
    if (count == 0)
        return TSL_SUCCESS;
    m->stack.count -= count;
    return extend(m, kind == TSLI_NODE_DICT ? &node->pairs : &node->items,
                  m->stack.at + m->stack.count, count, err);
}

/* Replaces the top `count` entries by a container of them. */
static tsl_status collect(machine *m, tsli_node_kind kind, size_t count, tsl_error *err)
{
    tsli_node node = {.kind = (uint8_t)kind};
    tsl_status status = need(m, count, err);
    if (status != TSL_SUCCESS)
        return status;
    status = move_into(m, &node, kind, count, err);
    return status == TSL_SUCCESS ? push_new(m, node, err) : status;
}

/* Adds the top `count` entries to the container or the object below them. */
static tsl_status add_to(machine *m, tsli_node_kind kind, size_t count, tsl_error *err)
{
    const tsl_status status = need(m, count + 1, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_node *node = m->stack.at[m->stack.count - count - 1];
    if (node->kind != kind && node->kind != TSLI_NODE_OBJECT)
        return malformed("items are added to a value that cannot hold them", err);
    return move_into(m, node, kind, count, err);
}

/* Calls. */

static tsl_status spend(machine *m, size_t amount, tsl_error *err)
{
    if (amount > m->copy_budget)
        return tsli_fail(err, TSL_ERR_LIMIT, "it asks for more copies than its size can justify");
    m->copy_budget -= amount;
    return TSL_SUCCESS;
}

/* Makes `node` the bytes that `text` spells with a code point each, if it does. */
static tsl_status become_bytes(machine *m, tsli_node *node, tsl_string text, tsl_error *err)
{
    const tsl_status status = spend(m, text.size, err);
    if (status != TSL_SUCCESS)
        return status;
    uint8_t *bytes = tsli_arena_alloc(m->arena, text.size);
    if (!bytes)
        return tsli_no_memory(err);
    const uint8_t *at = (const uint8_t *)text.data;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = at[i];
        if (byte >= 0x80) {
            if ((byte & 0xfe) != 0xc2 || ++i == text.size || (at[i] & 0xc0) != 0x80)
                return TSL_SUCCESS;
            byte = (uint8_t)(byte << 6 | (at[i] & 0x3f));
        }
        bytes[size++] = byte;
    }
    *node = (tsli_node){.kind = TSLI_NODE_BYTES, .id = node->id, .text = {(char *)bytes, size}};
    return TSL_SUCCESS;
}

static tsl_status become_set(machine *m, tsli_node *node, tsli_nodes items, tsl_error *err)
{
    const tsl_status status = spend(m, items.count, err);
    if (status != TSL_SUCCESS)
        return status;
    *node = (tsli_node){.kind = TSLI_NODE_SET, .id = node->id};
    return extend(m, &node->items, items.at, items.count, err);
}

/* Python 2 passes an OrderedDict its items as a list of [key, value] lists. */
static tsl_status adopt_pairs(machine *m, tsli_node *node, tsli_nodes pairs, tsl_error *err)
{
    tsl_status status = spend(m, pairs.count, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < pairs.count; i++) {
        const tsli_nodes pair = tsli_node_sequence(pairs.at[i]);
        if (pair.count != 2)
            return malformed("an ordered dict has an item that is no pair", err);
        status = extend(m, &node->pairs, pair.at, 2, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    status = collect(m, TSLI_NODE_TUPLE, 0, err);
    if (status == TSL_SUCCESS)
        node->args = m->stack.at[--m->stack.count];
    return status;
}

static bool is_builtin_call(const tsli_node *node, const char *name)
{
    return tsli_node_is_call(node, "builtins", name) ||
           tsli_node_is_call(node, "__builtin__", name);
}

/* Old protocols spell some plain values as calls. This gives them the form that new ones have. */
static tsl_status simplify(machine *m, tsli_node *node, tsl_error *err)
{
    const size_t count = node->args->items.count;
    const tsli_node *first = tsli_node_argument(node, 0);
    if (tsli_node_is_call(node, "_codecs", "encode") && tsli_node_is(first, TSLI_NODE_TEXT) &&
        tsli_node_is_text(tsli_node_argument(node, 1), "latin1"))
        return become_bytes(m, node, first->text, err);
    if (count == 0 && is_builtin_call(node, "bytes"))
        return become_bytes(m, node, tsli_string_of(""), err);
    if (count != 1 || !tsli_node_is(first, TSLI_NODE_LIST))
        return TSL_SUCCESS;
    if (is_builtin_call(node, "set") || is_builtin_call(node, "frozenset"))
        return become_set(m, node, first->items, err);
    if (tsli_node_is_call(node, "collections", "OrderedDict"))
        return adopt_pairs(m, node, first->items, err);
    return TSL_SUCCESS;
}

/* Replaces a callee, its arguments and, for NEWOBJ_EX, its keywords by an object. */
static tsl_status call(machine *m, uint8_t opcode, tsl_error *err)
{
    const size_t count = opcode == OP_NEWOBJ_EX ? 3 : 2;
    tsl_status status = need(m, count, err);
    if (status != TSL_SUCCESS)
        return status;
    m->stack.count -= count;
    tsli_node *const *parts = m->stack.at + m->stack.count;
    if (parts[1]->kind != TSLI_NODE_TUPLE)
        return malformed("the arguments of a call are not a tuple", err);
    status = push_new(m,
                      (tsli_node){.kind = TSLI_NODE_OBJECT,
                                  .is_new = opcode != OP_REDUCE,
                                  .keywords = opcode == OP_NEWOBJ_EX ? parts[2] : NULL,
                                  .callee = parts[0],
                                  .args = parts[1]},
                      err);
    return status == TSL_SUCCESS ? simplify(m, top(m), err) : status;
}

/* Replaces a module's name and a name in it by a global. */
static tsl_status join_global(machine *m, tsl_error *err)
{
    const tsl_status status = need(m, 2, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_node *name = m->stack.at[--m->stack.count];
    const tsli_node *module = m->stack.at[--m->stack.count];
    if (name->kind != TSLI_NODE_TEXT || module->kind != TSLI_NODE_TEXT)
        return malformed("the name of a global is not text", err);
    return push_new(m, (tsli_node){.kind = TSLI_NODE_GLOBAL, .text = name->text, .module = module},
                    err);
}

static tsl_status push_global(machine *m, tsl_error *err)
{
    for (int part = 0; part < 2; part++) {
        tsl_string line;
        tsl_status status = take_line(m, &line, err);
        if (status != TSL_SUCCESS)
            return status;
        status = push_text(m, TSLI_NODE_TEXT, line, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return join_global(m, err);
}

/* Python 2's old classes: the class comes first above the mark for OBJ, and as text for INST. */
static tsl_status instantiate(machine *m, uint8_t opcode, size_t count, tsl_error *err)
{
    if (opcode == OP_OBJ && count-- == 0)
        return malformed("an object has no class", err);
    tsl_status status = collect(m, TSLI_NODE_TUPLE, count, err);
    if (status != TSL_SUCCESS)
        return status;
    if (opcode == OP_INST) {
        tsli_node *args = m->stack.at[--m->stack.count];
        if ((status = push_global(m, err)) != TSL_SUCCESS)
            return status;
        if ((status = push(m, args, err)) != TSL_SUCCESS)
            return status;
    }
    return call(m, OP_NEWOBJ, err);
}

static tsl_status build(machine *m, tsl_error *err)
{
    const tsl_status status = need(m, 2, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_node *state = m->stack.at[--m->stack.count];
    /* Only an object has attributes that are data. */
    if (top(m)->kind == TSLI_NODE_OBJECT)
        top(m)->state = state;
    return TSL_SUCCESS;
}

static tsl_status push_persistent(machine *m, const tsli_node *id, tsl_error *err)
{
    const tsl_status status =
        push_new(m, (tsli_node){.kind = TSLI_NODE_PERSISTENT, .args = id}, err);
    if (status != TSL_SUCCESS)
        return status;
    return extend(m, &m->out->persistent, &m->stack.at[m->stack.count - 1], 1, err);
}

/* The memo. */

static int compare_entries(const void *a, const void *b)
{
    return TSLI_COMPARE(((const memo_entry *)a)->index, ((const memo_entry *)b)->index);
}

static tsli_node **memo_find(const machine *m, uint64_t index)
{
    if (index < m->memo.count)
        return &m->memo.at[index];
    memo_entry *const *found = tfind(&(memo_entry){.index = index}, &m->memo_tree, compare_entries);
    return found ? &(*found)->node : NULL;
}

static tsl_status memo_put(machine *m, uint64_t index, tsl_error *err)
{
    const tsl_status status = need(m, 1, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_node **known = memo_find(m, index);
    if (known) {
        *known = top(m);
        return TSL_SUCCESS;
    }
    if (m->memo.count + m->memo_tree_count == TSL_MAX_PICKLE_VALUES)
        return too_many_values(err);
    if (index == m->memo.count)
        return list_add(&m->memo, top(m), err);
    const memo_entry *entry =
        tsli_arena_copy(m->arena, &(memo_entry){index, top(m)}, sizeof *entry);
    if (!entry || !tsearch(entry, &m->memo_tree, compare_entries))
        return tsli_no_memory(err);
    m->memo_tree_count++;
    return TSL_SUCCESS;
}

static tsl_status memo_get(machine *m, uint64_t index, tsl_error *err)
{
    tsli_node **known = memo_find(m, index);
    return known ? push(m, *known, err) : malformed("it refers to a value that it never made", err);
}

/* Opcodes. */

/* Runs an opcode that takes all that lies above the last mark. */
static tsl_status run_to_mark(machine *m, uint8_t opcode, tsl_error *err)
{
    if (m->mark_count == 0)
        return malformed("an opcode lacks its mark", err);
    const size_t count = height(m);
    m->mark_count--;
    switch (opcode) {
    case OP_TUPLE:
        return collect(m, TSLI_NODE_TUPLE, count, err);
    case OP_LIST:
        return collect(m, TSLI_NODE_LIST, count, err);
    case OP_DICT:
        return collect(m, TSLI_NODE_DICT, count, err);
    case OP_FROZENSET:
        return collect(m, TSLI_NODE_SET, count, err);
    case OP_APPENDS:
        return add_to(m, TSLI_NODE_LIST, count, err);
    case OP_SETITEMS:
        return add_to(m, TSLI_NODE_DICT, count, err);
    case OP_ADDITEMS:
        return add_to(m, TSLI_NODE_SET, count, err);
    case OP_INST:
    case OP_OBJ:
        return instantiate(m, opcode, count, err);
    default:
        m->stack.count -= count;
        return TSL_SUCCESS;
    }
}

/* Runs an opcode that takes the top entry. */
static tsl_status run_on_top(machine *m, uint8_t opcode, tsl_error *err)
{
    const tsl_status status = need(m, 1, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_node *node = top(m);
    if (opcode == OP_DUP)
        return push(m, node, err);
    m->stack.count--;
    if (opcode == OP_BINPERSID)
        return push_persistent(m, node, err);
    if (opcode == OP_STOP)
        m->out->root = node;
    return TSL_SUCCESS;
}

static tsl_status run(machine *m, uint8_t opcode, uint64_t number, tsl_string text, tsl_error *err)
{
    switch (opcode) {
    case OP_PROTO:
        if (number > HIGHEST_PROTOCOL)
            return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its protocol is %" PRIu64, number);
        return TSL_SUCCESS;
    case OP_FRAME:
        return TSL_SUCCESS;
    case OP_MARK:
        return push_mark(m, err);
    case OP_NONE:
        return collect(m, TSLI_NODE_NONE, 0, err);
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        return push_bool(m, opcode == OP_NEWTRUE, err);
    case OP_BININT1:
    case OP_BININT2:
    case OP_BININT:
        return push_integer(m, (int32_t)number, err);
    case OP_LONG1:
    case OP_LONG4:
        return push_long(m, text, err);
    case OP_INT:
    case OP_LONG:
        return push_decimal(m, err);
    case OP_BINFLOAT:
        return push_float(m, number, err);
    case OP_SHORT_BINSTRING:
    case OP_BINSTRING:
    case OP_SHORT_BINUNICODE:
    case OP_BINUNICODE:
    case OP_BINUNICODE8:
        return push_text(m, TSLI_NODE_TEXT, text, err);
    case OP_SHORT_BINBYTES:
    case OP_BINBYTES:
    case OP_BINBYTES8:
    case OP_BYTEARRAY8:
        return push_text(m, TSLI_NODE_BYTES, text, err);
    case OP_EMPTY_TUPLE:
        return collect(m, TSLI_NODE_TUPLE, 0, err);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3:
        return collect(m, TSLI_NODE_TUPLE, opcode - OP_TUPLE1 + 1U, err);
    case OP_EMPTY_LIST:
        return collect(m, TSLI_NODE_LIST, 0, err);
    case OP_EMPTY_DICT:
        return collect(m, TSLI_NODE_DICT, 0, err);
    case OP_EMPTY_SET:
        return collect(m, TSLI_NODE_SET, 0, err);
    case OP_APPEND:
        return add_to(m, TSLI_NODE_LIST, 1, err);
    case OP_SETITEM:
        return add_to(m, TSLI_NODE_DICT, 2, err);
    case OP_GLOBAL:
        return push_global(m, err);
    case OP_STACK_GLOBAL:
        return join_global(m, err);
    case OP_REDUCE:
    case OP_NEWOBJ:
    case OP_NEWOBJ_EX:
        return call(m, opcode, err);
    case OP_BUILD:
        return build(m, err);
    case OP_BINPUT:
    case OP_LONG_BINPUT:
        return memo_put(m, number, err);
    case OP_MEMOIZE:
        return memo_put(m, m->memo.count + m->memo_tree_count, err);
    case OP_BINGET:
    case OP_LONG_BINGET:
        return memo_get(m, number, err);
    case OP_POP:
        return height(m) > 0 ? run_on_top(m, opcode, err) : run_to_mark(m, opcode, err);
    case OP_DUP:
    case OP_BINPERSID:
    case OP_STOP:
        return run_on_top(m, opcode, err);
    case OP_TUPLE:
    case OP_LIST:
    case OP_DICT:
    case OP_FROZENSET:
    case OP_APPENDS:
    case OP_SETITEMS:
    case OP_ADDITEMS:
    case OP_INST:
    case OP_OBJ:
    case OP_POP_MARK:
        return run_to_mark(m, opcode, err);
    default:
        if (opcode != 0 && strchr(unsupported_opcodes, opcode))
            return tsli_fail(err, TSL_ERR_UNSUPPORTED, "the opcode 0x%02x is not supported",
                             opcode);
        return tsli_fail(err, TSL_ERR_CORRUPT, "0x%02x is no opcode", opcode);
    }
}

static tsl_status take_operands(machine *m, uint8_t opcode, uint64_t *number, tsl_string *text,
                                tsl_error *err)
{
    const tsl_status status = take_number(m, operands[opcode].width, number, err);
    if (status != TSL_SUCCESS)
        return status;
    return take(m, operands[opcode].has_text ? *number : 0, text, err);
}

static tsl_status step(machine *m, tsl_error *err)
{
    uint64_t opcode;
    uint64_t number;
    tsl_string text;
    tsl_status status = take_number(m, 1, &opcode, err);
    if (status != TSL_SUCCESS)
        return status;
    status = take_operands(m, (uint8_t)opcode, &number, &text, err);
    if (status != TSL_SUCCESS)
        return status;
    return run(m, (uint8_t)opcode, number, text, err);
}

/*
 * As many nodes as the limit allows take gigabytes, so a long pickle's are first counted without
 * making them. The count never errs upward: what it cannot tell is left for the machine to find.
 */
static bool has_too_many_values(tsl_string bytes)
{
    /* The opcodes that make one node each, and those that lines of text follow. */
    static const uint8_t makers[] = {
        OP_BINSTRING,  OP_BINUNICODE, OP_BINUNICODE8,    OP_BINBYTES,    OP_SHORT_BINSTRING,
        OP_BINBYTES8,  OP_BYTEARRAY8, OP_SHORT_BINBYTES, OP_BINFLOAT,    OP_SHORT_BINUNICODE,
        OP_NONE,       OP_NEWTRUE,    OP_NEWFALSE,       OP_EMPTY_TUPLE, OP_TUPLE,
        OP_TUPLE1,     OP_TUPLE2,     OP_TUPLE3,         OP_EMPTY_LIST,  OP_LIST,
        OP_EMPTY_DICT, OP_DICT,       OP_EMPTY_SET,      OP_FROZENSET,   OP_STACK_GLOBAL,
        OP_REDUCE,     OP_NEWOBJ,     OP_NEWOBJ_EX,      OP_BINPERSID};
    static const uint8_t lines[UINT8_MAX + 1] = {
        [OP_GLOBAL] = 2, [OP_INST] = 2, [OP_INT] = 1, [OP_LONG] = 1};
    if (bytes.size <= TSL_MAX_PICKLE_VALUES)
        return false;
    /* A global is made of two texts, and an instance needs a tuple of arguments. */
    uint8_t made[UINT8_MAX + 1] = {[OP_GLOBAL] = 3, [OP_OBJ] = 2, [OP_INST] = 5};
    for (size_t i = 0; i < sizeof makers; i++)
        made[makers[i]] = 1;
    machine m = {.size = bytes.size, .rest = bytes, .out = &(tsli_pickle){0}};
    size_t count = 0;
    while (count <= TSL_MAX_PICKLE_VALUES && m.rest.size > 0 && *m.rest.data != OP_STOP) {
        const uint8_t opcode = (uint8_t)*m.rest.data++;
        m.rest.size--;
        uint64_t number = 0;
        tsl_string text;
        if (operands[opcode].width > 0 &&
            take_operands(&m, opcode, &number, &text, NULL) != TSL_SUCCESS)
            return false;
        for (int line = 0; line < lines[opcode]; line++) {
            if (take_line(&m, &text, NULL) != TSL_SUCCESS)
                return false;
        }
        const bool is_binary_integer = opcode == OP_BININT2 || opcode == OP_BININT;
        count += is_binary_integer ? number >= SHARED_INTEGERS : made[opcode];
    }
    return count > TSL_MAX_PICKLE_VALUES;
}

tsl_status tsli_pickle_parse(tsl_string bytes, tsli_arena *arena, tsli_pickle *out, tsl_error *err)
{
    machine m = {
        .size = bytes.size, .rest = bytes, .arena = arena, .out = out, .copy_budget = bytes.size};
    *out = (tsli_pickle){0};
    if (has_too_many_values(bytes))
        return tsli_fail(err, TSL_ERR_LIMIT, "its pickle passes the limit of %d values",
                         TSL_MAX_PICKLE_VALUES);
    tsl_status status = tsli_grow(&m.stack.at, &m.stack.capacity, 1, sizeof(tsli_node *), err);
    while (status == TSL_SUCCESS && !out->root) {
        status = step(&m, err);
        if (status == TSL_SUCCESS)
            out->size = bytes.size - m.rest.size;
    }
    free(m.stack.at);
    free(m.marks);
    free(m.memo.at);
    tsli_arena_tree_free(m.memo_tree);
    if (status == TSL_ERR_NO_MEMORY)
        return status;
    return tsli_add_context(err, status, "byte %zu of its pickle", out->size);
}
