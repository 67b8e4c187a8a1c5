/* Uses all that a parser produced, and aborts if two ways to one answer disagree. */
#ifndef FUZZ_EXERCISE_H
#define FUZZ_EXERCISE_H

#include <tensorslice/tensorslice.h>

/* A tiny file may declare a huge tensor; of such, only a corner is read. */
#define FUZZ_MAX_ELEMENTS 4096

void require(bool condition, const char *promise);

/* Returns whether a call succeeded. A failure must have described itself. */
bool succeeded(tsl_status status, const tsl_error *err);

/* Reads every byte, for the sanitizers to judge. */
void touch(tsl_string bytes);

void exercise_array(const tsl_array *array);
void exercise_reader(const tsl_reader *reader);

#endif
