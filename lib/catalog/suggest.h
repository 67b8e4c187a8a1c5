/* Guessing what a mistyped name meant. */
#ifndef TSLI_CATALOG_SUGGEST_H
#define TSLI_CATALOG_SUGGEST_H

#include "catalog/catalog.h"

/* Words to end a message with, such as "; did you mean 'w'?", or none. */
tsli_phrase tsli_suggest_names(const tsl_reader *reader, tsl_string typed);

#endif
