/* slice-convert: rewrites a checkpoint through a chain of transforms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorslice/graph.h>
#include <tensorslice/list.h>

#include "convert/request.h"

/* A transform reads `reader` and fills `next` or `err`; advance() then takes the step. */
typedef struct chain {
    tsl_reader *reader;
    tsl_reader *next;
    tsl_error err;
} chain;

static void advance(chain *steps, tsl_status status)
{
    if (status == TSL_ERR_SYNTAX)
        cli_fail_usage("%s", steps->err.message);
    cli_require(status, &steps->err);
    tsl_reader_free(steps->reader);
    steps->reader = steps->next;
}

/* Gives what follows `subject` in a message that starts with it, or else NULL. */
static const char *after_subject(const char *message, const text_buffer *subject)
{
    return strncmp(message, subject->data, subject->size) == 0 ? message + subject->size : NULL;
}

/* The line names the tensor, so drop a first clause such as "tensor 'w', slice [0:3]: ". */
static void add_lost_piece(text_buffer *line, const tsl_fault *fault, const char *message)
{
    text_buffer subject = {0};
    text_add(&subject, "tensor '");
    text_add_escaped(&subject, tsl_tensor_name(fault->tensor));
    text_add(&subject, "'");
    const char *rest = after_subject(message, &subject);
    const char *cause = rest ? strstr(rest, ": ") : NULL;
    text_free(&subject);

    text_add_piece(line, fault->tensor, fault->box);
    text_add_format(line, ": %s", cause ? cause + 2 : message);
}

/* Both "FILE: cause" and "FILE is missing" would name the file a second time. */
static void add_lost_file(text_buffer *line, const tsl_fault *fault, const char *message)
{
    text_add_escaped(line, text_of(fault->file));
    const char *rest = after_subject(message, line);
    if (rest && *rest == ':')
        text_add(line, rest);
    else if (rest && *rest == ' ')
        text_add_format(line, ": it%s", rest);
    else
        text_add_format(line, ": %s", message);
}

static void list_loss(void *user, const tsl_fault *fault)
{
    ++*(size_t *)user;
    const cli_message message = cli_with_flags(fault->message);
    text_buffer line = {0};
    if (fault->tensor) {
        add_lost_piece(&line, fault, message.text);
    } else {
        cli_drop_note(fault->message);
        add_lost_file(&line, fault, message.text);
    }
    /* A damaged file may still give all of its tensors, so it is not called lost. */
    const bool is_damaged_file = !fault->tensor && fault->status == TSL_ERR_CORRUPT;
    progress_erase();
    printf("%s %s\n", is_damaged_file ? "damaged" : "lost", line.data);
    text_free(&line);
}

/* One --set. It owns what its patch points to. */
typedef struct setting {
    tsl_picks *target;
    const char *path;
    tsl_reader *file; /* NULL if the setting before it has the same file open. */
} setting;

/* Names and paths can both hold `=`, so the longest left side that picks a tensor is the target. */
static setting split_setting(const tsl_reader *reader, const char *text)
{
    tsl_error err;
    for (const char *equals = strchr(text, '\0'); --equals > text;) {
        if (*equals != '=')
            continue;
        char *left = cli_copy(text, (size_t)(equals - text));
        tsl_picks *target;
        tsl_status status = tsl_picks_parse_with_files(reader, left, &target, &err);
        if (status == TSL_ERR_SYNTAX)
            cli_fail_usage("--set: %s: %s", left, err.message);
        if (target && tsl_picks_glob(target))
            cli_fail("--set takes the name of one tensor, not the glob '%s'", left);
        free(left);
        if (target)
            return (setting){target, .path = equals + 1};
        if (status != TSL_ERR_NOT_FOUND)
            break;
    }
    cli_fail("--set: %s", err.message);
}

static tsl_reader *open_values(const cli_arguments *arguments, const char *path)
{
    tsl_reader *file = cli_open(arguments, path);
    if (tsl_reader_tensor_count(file) != 1)
        cli_fail("--set: %s holds %zu tensors, not one; slice-extract can take one out", path,
                 tsl_reader_tensor_count(file));
    return file;
}

static void apply_sets(chain *steps, cli_arguments arguments, const word_list *texts)
{
    enum { MOST_KEPT_OPEN = 16 };
    if (texts->count > MOST_KEPT_OPEN)
        arguments.open.max_open_files = -1;
    setting *settings = cli_allocate(texts->count, sizeof *settings);
    tsl_patch *patches = cli_allocate(texts->count, sizeof *patches);
    const tsl_reader *file = NULL;
    for (size_t i = 0; i < texts->count; i++) {
        settings[i] = split_setting(steps->reader, texts->items[i]);
        if (i == 0 || strcmp(settings[i].path, settings[i - 1].path) != 0)
            file = settings[i].file = open_values(&arguments, settings[i].path);
        const tsl_pick *target = tsl_picks_items(settings[i].target);
        patches[i] = (tsl_patch){sizeof(tsl_patch), tsl_tensor_name(target->tensor).data,
                                 target->slice, tsl_reader_tensor(file, 0)};
    }
    advance(steps, tsl_transform_patch_many(steps->reader, patches, texts->count, &steps->next,
                                            &steps->err));
    for (size_t i = 0; i < texts->count; i++) {
        tsl_reader_free(settings[i].file);
        tsl_picks_free(settings[i].target);
    }
    free(patches);
    free(settings);
}

static void cut(chain *steps, const convert_request *request)
{
    if (request->partition_count > 0) {
        const tsl_status status =
            tsl_transform_partition(steps->reader, request->partitions, request->partition_count,
                                    &steps->next, &steps->err);
        if (status == TSL_ERR_NOT_FOUND && request->rules)
            cli_fail("%s; with rules, --partition matches the output's names", steps->err.message);
        advance(steps, status);
    }
    for (size_t i = 0; i < request->by_key.count; i++)
        advance(steps, tsl_transform_deal_by_key(steps->reader, request->by_key.items[i],
                                                 request->output.ranks, &steps->next, &steps->err));
}

/* These keep every name, so all their patterns see the input's. */
static void edit_values(chain *steps, const convert_request *request)
{
    tsl_reader **next = &steps->next;
    tsl_error *err = &steps->err;
    if (request->set.count > 0)
        apply_sets(steps, request->arguments, &request->set);
    if (request->cast_count > 0)
        advance(steps,
                tsl_transform_cast(steps->reader, request->casts, request->cast_count, next, err));
    for (size_t i = 0; i < request->to_dense.count; i++)
        advance(steps,
                tsl_transform_to_dense(steps->reader, request->to_dense.items[i], next, err));
    for (size_t i = 0; i < request->to_sparse.count; i++)
        advance(steps,
                tsl_transform_to_sparse(steps->reader, request->to_sparse.items[i], next, err));
    /* A rule that reshapes a tensor would undo its cut, so any rules come first. */
    if (!request->rules)
        cut(steps, request);
}

/* A pattern that matches nothing is an error, so drop those whose matches have all gone already. */
static void forget_spent_patterns(word_list *patterns, const tsl_reader *before,
                                  const tsl_reader *after)
{
    bool *matches = cli_allocate(tsl_reader_tensor_count(before), sizeof *matches);
    size_t kept = 0;
    for (size_t i = 0; i < patterns->count; i++)
        if (tsl_reader_match(after, patterns->items[i], matches, NULL) == TSL_SUCCESS ||
            tsl_reader_match(before, patterns->items[i], matches, NULL) != TSL_SUCCESS)
            patterns->items[kept++] = patterns->items[i];
    patterns->count = kept;
    free(matches);
}

/*
 * With a graph, dropping an optimizer can change names, so the patterns go first. Without one, a
 * slot is known by its variable's name, so it has to go while the variable is still there.
 */
static void edit_names(chain *steps, convert_request *request)
{
    tsl_reader **next = &steps->next;
    tsl_error *err = &steps->err;
    word_list *include = &request->include;
    word_list *exclude = &request->exclude;
    bool has_graph = tsl_reader_find(steps->reader, text_of(TSL_GRAPH_TENSOR));
    if (request->drop_optimizer && !has_graph) {
        cli_require(tsl_transform_drop_optimizer(steps->reader, next, err), err);
        forget_spent_patterns(exclude, steps->reader, *next);
        advance(steps, TSL_SUCCESS);
    }
    if (include->count > 0 || exclude->count > 0)
        advance(steps, tsl_transform_select(steps->reader, include->items, include->count,
                                            exclude->items, exclude->count, next, err));
    if (request->drop_optimizer && has_graph)
        advance(steps, tsl_transform_drop_optimizer(steps->reader, next, err));
    if (request->renames.count > 0)
        advance(steps, tsl_transform_rename(steps->reader, request->renames.rules,
                                            request->renames.count, next, err));
}

static void apply_rules(chain *steps, const convert_request *request)
{
    const tsl_rules *rules = request->rules;
    if (request->output.options.on_plan)
        advance(steps, cli_rules_show(steps->reader, rules, &steps->next, &steps->err));
    else
        advance(steps,
                tsl_transform_rules(steps->reader, rules, NULL, NULL, &steps->next, &steps->err));
}

int main(int argc, char **argv)
{
    convert_request request = request_parse(argc, argv);
    if (request.salvage)
        cli_hold_notes();
    chain steps = {.reader = cli_open_input(&request.arguments, 0)};
    size_t losses = 0;
    if (request.salvage)
        advance(&steps,
                tsl_transform_salvage(steps.reader, list_loss, &losses, &steps.next, &steps.err));
    cli_release_notes();
    edit_values(&steps, &request);
    edit_names(&steps, &request);
    if (request.rules) {
        apply_rules(&steps, &request);
        cut(&steps, &request);
    }
    if (request.share_count > 0)
        advance(&steps, tsl_transform_share(steps.reader, request.share_index, request.share_count,
                                            &steps.next, &steps.err));
    cli_output_save(&request.output, steps.reader);

    tsl_reader_free(steps.reader);
    request_free(&request);
    return cli_finish(losses > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
