#include "transform/slot_names.h"

#include "base/checked.h"
#include "base/text.h"

/* Bounds the search for a slot's variable, whatever the name. */
enum { MOST_SCOPES = 32 };

/* TensorFlow names a slot `variable/Optimizer`. BERT's optimizer has the last two. */
static const char *const optimizers[] = {
    "Adadelta", "Adagrad", "AdagradDA", "AdaMax",        "Adamax",          "Adam",    "AdamW",
    "Ftrl",     "LAMB",    "LazyAdam",  "Momentum",      "ProximalAdagrad", "RMSprop", "SGD",
    "Nadam",    "RMSProp", "Adafactor", "LARSOptimizer", "adam_m",          "adam_v",  NULL};
static const char *const counters[] = {"beta1_power", "beta2_power", NULL};

/* Under a session, Keras names them `Optimizer/variable/slot` and `Optimizer/counter`. */
static const char *const keras_slots[] = {"accum_grad", "accum_var", "accumulator", "linear",
                                          "m",          "mg",        "momentum",    "rms",
                                          "v",          "vhat",      NULL};
static const char *const keras_counters[] = {
    "beta_1",        "beta_2", "decay",    "iter", "iterations",
    "learning_rate", "lr",     "momentum", "rho",  NULL};
static const char *const partitions[] = {"part", NULL};

/* Whether it is one of the words, perhaps with the `_2` that makes a name unique. */
static bool is_among(tsl_string word, const char *const *words)
{
    size_t end = word.size;
    while (end > 0 && word.data[end - 1] >= '0' && word.data[end - 1] <= '9')
        end--;
    tsl_string stem = word;
    if (end > 0 && end < word.size && word.data[end - 1] == '_')
        stem.size = end - 1;
    for (; *words; words++)
        if (tsli_string_equal(word, tsli_string_of(*words)) ||
            tsli_string_equal(stem, tsli_string_of(*words)))
            return true;
    return false;
}

static tsl_string take_last(tsl_string *path)
{
    const char *slash = memrchr(path->data, '/', path->size);
    size_t start = slash ? (size_t)(slash - path->data) + 1 : 0;
    tsl_string last = {path->data + start, path->size - start};
    path->size = slash ? start - 1 : 0;
    return last;
}

static tsl_string take_first(tsl_string *path)
{
    const char *slash = memchr(path->data, '/', path->size);
    tsl_string first = {path->data, slash ? (size_t)(slash - path->data) : path->size};
    size_t taken = first.size + (slash != NULL);
    *path = (tsl_string){path->data + taken, path->size - taken};
    return first;
}

static bool is_variable_of(const tsl_tensor *slot, tsl_string name)
{
    const tsl_tensor *variable = tsl_reader_find(slot->reader, name);
    return variable && tsli_shape_equal(variable->rank, variable->shape, slot->rank, slot->shape);
}

/* Scopes may stand before the variable's name, and the name of a partition after it. */
static bool has_variable(const tsl_tensor *slot, tsl_string stem)
{
    if (tsl_reader_find(slot->reader, stem))
        return true;
    tsl_string head = stem;
    tsl_string tail = is_among(take_last(&head), partitions) ? head : stem;
    for (int i = 0; i < MOST_SCOPES; i++) {
        if (is_variable_of(slot, head) || is_variable_of(slot, tail))
            return true;
        take_last(&head);
        take_first(&tail);
    }
    return false;
}

static bool has_variable_under_optimizer(const tsl_tensor *slot, tsl_string stem)
{
    for (int i = 0; i < MOST_SCOPES; i++)
        if (is_among(take_first(&stem), optimizers) && is_variable_of(slot, stem))
            return true;
    return false;
}

tsli_role tsli_role_by_name(const tsl_tensor *tensor)
{
    tsl_string stem = tensor->name;
    tsl_string last = take_last(&stem);
    if (stem.size > 0 && is_among(last, optimizers))
        return has_variable(tensor, stem) ? TSLI_ROLE_OPTIMIZER : TSLI_ROLE_STRAY_SLOT;
    if (is_among(last, keras_slots) && has_variable_under_optimizer(tensor, stem))
        return TSLI_ROLE_OPTIMIZER;
    bool is_counter = is_among(last, counters) ||
                      (is_among(last, keras_counters) && is_among(take_last(&stem), optimizers));
    return is_counter && tensor->rank == 0 ? TSLI_ROLE_OPTIMIZER : TSLI_ROLE_OTHER;
}
