/* The table of formats, and what programs may ask about them. */
#include "format/format.h"

#include <string.h>

#include "base/checked.h"
#include "io/path.h"

extern const tsli_format tsli_dcp_format;
extern const tsli_format tsli_gguf_format;
extern const tsli_format tsli_keras_format;
extern const tsli_format tsli_npy_format;
extern const tsli_format tsli_npz_format;
extern const tsli_format tsli_orbax_format;
extern const tsli_format tsli_safetensors_format;
extern const tsli_format tsli_scipy_npz_format;
extern const tsli_format tsli_tensor_proto_format;
extern const tsli_format tsli_tfrecord_format;
extern const tsli_format tsli_torch_format;
extern const tsli_format tsli_v1_format;
extern const tsli_format tsli_v2_format;
extern const tsli_format tsli_zarr_format;

/*
 * Formats are asked in this order, and the first to claim a path wins. So a format whose folders
 * may hold a file named `checkpoint` goes before TensorFlow's. Of those that share a container such
 * as zip, each must match fully only on its own members; the order then does not matter.
 * Orbax goes before Zarr, whose arrays its folders hold.
 */
static const tsli_format *const formats[] = {
    &tsli_v2_format,        &tsli_v1_format,       &tsli_npy_format,          &tsli_npz_format,
    &tsli_scipy_npz_format, &tsli_tfrecord_format, &tsli_safetensors_format,  &tsli_torch_format,
    &tsli_keras_format,     &tsli_gguf_format,     &tsli_tensor_proto_format, &tsli_orbax_format,
    &tsli_zarr_format,      &tsli_dcp_format,
};

const tsli_format *tsli_format_at(size_t index)
{
    return index < TSLI_COUNT_OF(formats) ? formats[index] : NULL;
}

const tsli_format *tsli_format_of(tsl_format id)
{
    for (size_t i = 0; i < TSLI_COUNT_OF(formats); i++) {
        if (formats[i]->id == id)
            return formats[i];
    }
    return NULL;
}

bool tsli_format_has_extension(const tsli_format *format, const char *path)
{
    for (size_t i = 0; i < TSLI_COUNT_OF(format->extensions) && format->extensions[i]; i++) {
        if (tsli_path_has_extension(path, format->extensions[i]))
            return true;
    }
    return false;
}

const tsli_format *tsli_format_by_extension(const char *path)
{
    for (size_t i = 0; i < TSLI_COUNT_OF(formats); i++) {
        if (tsli_format_has_extension(formats[i], path))
            return formats[i];
    }
    return NULL;
}

const tsli_format *tsli_format_default(void)
{
    return &tsli_v2_format;
}

const char *tsl_format_name(tsl_format format)
{
    const tsli_format *found = tsli_format_of(format);
    return found ? found->name : "none";
}

tsl_format tsl_format_from_name(const char *name)
{
    for (size_t i = 0; name && i < TSLI_COUNT_OF(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i]->id;
    }
    return TSL_FORMAT_NONE;
}

tsl_format tsl_format_at(size_t index)
{
    /* The values of tsl_format count up from 1 with no gaps. */
    return index < TSLI_COUNT_OF(formats) ? (tsl_format)(index + 1) : TSL_FORMAT_NONE;
}

const char *tsl_format_description(tsl_format format)
{
    const tsli_format *found = tsli_format_of(format);
    return found ? found->description : "";
}

const char *tsl_format_extension(tsl_format format, size_t index)
{
    const tsli_format *found = tsli_format_of(format);
    return found && index < TSLI_COUNT_OF(found->extensions) ? found->extensions[index] : NULL;
}

static const tsli_writing *writing_of(tsl_format format)
{
    const tsli_format *found = tsli_format_of(format);
    return found ? found->writing : NULL;
}

bool tsl_format_can_write(tsl_format format)
{
    return writing_of(format) != NULL;
}

bool tsl_format_records_shares(tsl_format format)
{
    const tsli_writing *writing = writing_of(format);
    return writing && (writing->holds & TSLI_HOLDS_SHARE);
}

bool tsl_format_can_link(tsl_format format)
{
    const tsli_writing *writing = writing_of(format);
    return writing && writing->linking;
}

bool tsli_formats_rejoin(const tsl_tensor *tensor)
{
    for (size_t i = 0; i < TSLI_COUNT_OF(formats); i++) {
        if (tsl_format_records_shares(formats[i]->id) && !tsli_rejoins(formats[i]->writing, tensor))
            return false;
    }
    return true;
}
