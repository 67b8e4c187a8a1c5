/* Differences as a table for people, or as JSON. */
#ifndef TOOLS_DIFF_PRINTER_H
#define TOOLS_DIFF_PRINTER_H

#include <tensorslice/report.h>

#include "common/json.h"
#include "common/table.h"

typedef struct diff_printer {
    table *rows; /* NULL for JSON. */
    json_writer json;
    size_t differing;
    size_t only_in_b;
} diff_printer;

void printer_start(diff_printer *printer, bool is_json);

/* A tsl_difference_fn. */
void printer_add(void *printer, const tsl_difference *difference);

/* Ends the output, or the tool if `status` is a failure. `a` is the reader that was compared. */
void printer_finish(diff_printer *printer, const tsl_reader *a, tsl_status status,
                    const tsl_error *err);

#endif
