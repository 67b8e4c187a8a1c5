/* Values as doubles, for pictures of them. Bools are 0 and 1, and complex numbers magnitudes. */
#ifndef TOOLS_INSPECT_NUMBERS_H
#define TOOLS_INSPECT_NUMBERS_H

#include "inspect/subject.h"

typedef void (*numbers_fn)(void *user, const double *numbers, size_t count);

double number_of(tsl_dtype dtype, const void *value);

/* Each visits all the values in order, a batch at a time. */
void each_number_in_span(tsl_span values, numbers_fn visit, void *user);
void each_number_in_subject(const subject *values, numbers_fn visit, void *user);

#endif
