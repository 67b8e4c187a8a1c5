/** @file
 * The steps of a training folder. To open one, set `step` in tsl_open_options.
 */
#ifndef TENSORSLICE_STEPS_H
#define TENSORSLICE_STEPS_H

#include <tensorslice/reader.h>

TSL_BEGIN_DECLS

/** The finished steps of one training run, from the lowest number up. @since 0.2 */
typedef struct tsl_steps tsl_steps;

/**
 * Lists the steps in a folder: the checkpoints whose names differ only in a number, such as
 * `ckpt-7`, `checkpoint-500` or `step_1000.pt`, and those that a `checkpoint` state file lists.
 * An unfinished save is left out. A damaged step is listed, and fails when it is opened or read.
 *
 * @param folder   A path or a URL. To choose among several series, add a glob: `run/model_*.pt`.
 * @param options  As for tsl_reader_open(), but `step` is not used. May be NULL.
 * @param out      Receives at least one step.
 * @retval TSL_ERR_NOT_FOUND    It is no folder, or has no steps.
 * @retval TSL_ERR_CONFLICT     It has several series, or numbers that repeat or start again.
 * @retval TSL_ERR_UNSUPPORTED  It has no state file, and its storage cannot list folders.
 * @since 0.2
 */
TSL_API tsl_status tsl_steps_list(const char *folder, const tsl_open_options *options,
                                  tsl_steps **out, tsl_error *err);

/** Returns the number of steps in the list. @since 0.2 */
TSL_API size_t tsl_steps_count(const tsl_steps *steps);

/**
 * Returns the path of a step, or NULL past the last. A URL is without its login and its query.
 * @param number  Unless NULL, receives the step's number.
 * @since 0.2
 */
TSL_API const char *tsl_steps_at(const tsl_steps *steps, size_t index, int64_t *number);

/** Releases a list of steps. @since 0.2 */
TSL_API void tsl_steps_free(tsl_steps *steps);

TSL_END_DECLS

#endif
