#include <stdlib.h>

#include "base/bytes.h"
#include "format/pytorch/read.h"
#include "support/samples.h"

static tsli_arena arena;
static tsli_pickle pickle;

static void clear_arena(void)
{
    tsli_arena_clear(&arena);
}

TestSuite(pickle, .fini = clear_arena);

static tsl_status parse(const char *data, size_t size)
{
    return tsli_pickle_parse((tsl_string){data, size}, &arena, &pickle, &why);
}

static tsl_status name_tensors(size_t *count)
{
    tsli_torch_names names;
    tsl_status status =
        tsli_torch_name_tensors(&pickle, (tsl_string){"a", 1}, &arena, &names, &why);
    tsli_arena_tree_free(names.taken);
    *count = names.count;
    return status;
}

Test(pickle, integers_are_read_in_every_spelling)
{
    OK(parse(
        BYTES("(K\xffM\0\1J\xfe\xff\xff\xff\x8a\0\x8a\1\x80I-70000\nL-9223372036854775808L\nt.")));
    const int64_t wanted[] = {255, 256, -2, 0, -128, -70000, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        int64_t value;
        cr_assert(tsli_node_integer(tsli_node_item(pickle.root, i), &value));
        cr_expect_eq(value, wanted[i], "item %zu", i);
    }
    OK(parse(BYTES("L9223372036854775808L\n.")));
    cr_expect_eq(pickle.root->kind, TSLI_NODE_BIG_INT);
}

Test(pickle, a_call_is_only_recorded)
{
    const tsl_string spellings[] = {{BYTES("cos\nsystem\nU\2ls\x85R.")},
                                    {BYTES("(U\2lsios\nsystem\n.")},
                                    {BYTES("(cos\nsystem\nU\2lso.")},
                                    {BYTES("U\2osU\6system\x93U\2ls\x85}\x92.")}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        OK(parse(spellings[i].data, spellings[i].size));
        cr_expect(tsli_node_is_call(pickle.root, "os", "system"), "spelling %zu", i);
        cr_expect(tsli_node_is_text(tsli_node_argument(pickle.root, 0), "ls"));
    }
}

Test(pickle, python_2_ordered_dicts_get_their_pairs)
{
    OK(parse(BYTES("ccollections\nOrderedDict\n](U\1kU\1vla\x85R.")));
    cr_expect(tsli_node_is_text(tsli_node_lookup(pickle.root, "k"), "v"));
}

Test(pickle, a_huge_memo_index_costs_nothing)
{
    OK(parse(BYTES("U\1xr\xff\xff\xff\xff"
                   "0j\xff\xff\xff\xff.")));
    cr_expect(tsli_node_is_text(pickle.root, "x"));
}

Test(pickle, malformed_programs_are_refused)
{
    FAILS(parse(BYTES("\x8e\xff\xff\xff\xff\xff\xff\xff\xff")), TSL_ERR_CORRUPT, "cut short");
    FAILS(parse(BYTES("N(.")), TSL_ERR_CORRUPT, "lacks its operands");
    FAILS(parse(BYTES("Nt.")), TSL_ERR_CORRUPT, "lacks its mark");
    FAILS(parse(BYTES("h\1.")), TSL_ERR_CORRUPT, "never made");
    FAILS(parse(BYTES("K\1Na.")), TSL_ERR_CORRUPT, "cannot hold");
    FAILS(parse(BYTES("}(Nu.")), TSL_ERR_CORRUPT, "no value");
    FAILS(parse(BYTES("NNR.")), TSL_ERR_CORRUPT, "not a tuple");
    FAILS(parse(BYTES("\xfe")), TSL_ERR_CORRUPT, "no opcode");
    FAILS(parse(BYTES("\x82\1.")), TSL_ERR_UNSUPPORTED, "0x82");
}

/* Parses `first`, then `wrap` many times, and stops. */
static void parse_wrapped(const char *first, const char *wrap, size_t times)
{
    char *text = tsli_arena_alloc(&arena, strlen(first) + times * strlen(wrap) + 1);
    cr_assert_not_null(text);
    char *end = stpcpy(text, first);
    for (size_t i = 0; i < times; i++)
        end = stpcpy(end, wrap);
    *end++ = '.';
    OK(parse(text, (size_t)(end - text)));
}

Test(pickle, endless_paths_and_depth_matter_only_if_they_lead_to_a_tensor)
{
    const char *tensor = "ctorch._utils\n_rebuild_tensor\n)R";
    size_t count;
    parse_wrapped(tensor, "2\x86", 5);
    OK(name_tensors(&count));
    cr_expect_eq(count, 32);
    parse_wrapped(tensor, "2\x86", 60);
    FAILS(name_tensors(&count), TSL_ERR_LIMIT, "too many paths");
    cr_expect_eq(count, 0, "names were made before the refusal");
    parse_wrapped(tensor, "\x85", TSL_MAX_PICKLE_DEPTH);
    OK(name_tensors(&count));
    parse_wrapped(tensor, "\x85", TSL_MAX_PICKLE_DEPTH + 1);
    FAILS(name_tensors(&count), TSL_ERR_LIMIT, "deeper");
    parse_wrapped("N", "2\x86", 100000);
    OK(name_tensors(&count));
    cr_expect_eq(count, 0);
}

Test(pickle, too_many_values_are_refused_before_any_is_made)
{
    const size_t size = TSL_MAX_PICKLE_VALUES + 2;
    char *text = tsli_arena_alloc(&arena, size);
    cr_assert_not_null(text);
    memset(text, 'N', size - 1);
    text[size - 1] = '.';
    FAILS(parse(text, size), TSL_ERR_LIMIT, "50000000 values");
    cr_expect_eq(pickle.node_count, 0);
    /* What follows a pickle does not count, and neither does what is inside a text. */
    text[1] = '.';
    OK(parse(text, size));
    text[0] = 'X';
    tsli_store32(text + 1, (uint32_t)size - 6);
    OK(parse(text, size));
}

Test(pickle, a_name_may_reach_the_limit_but_not_pass_it_with_its_number)
{
    static const char longest[TSL_MAX_NAME_BYTES];
    const tsl_string wanted = {longest, sizeof longest};
    tsli_torch_names names = {0};
    tsl_string name;
    OK(tsli_torch_take_name(&names, wanted, &arena, &name, &why));
    FAILS(tsli_torch_take_name(&names, wanted, &arena, &name, &why), TSL_ERR_LIMIT, "65535 bytes");
    tsli_arena_tree_free(names.taken);
}
