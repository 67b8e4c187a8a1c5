/* Reports work on a batch of tensors at once, then hand over its results in order. */
#ifndef TSLI_REPORT_BATCH_H
#define TSLI_REPORT_BATCH_H

#include "base/checked.h"
#include "feed/feed.h"

enum { TSLI_BATCH_TENSORS = 256 };

typedef struct tsli_batch {
    size_t count;
    double bytes; /* Of its tensors. */
    tsli_progress progress;
} tsli_batch;

/* Starts the scan of one of the batch's tensors, with its share of threads and memory. */
static inline void tsli_batch_start_scan(tsli_batch *batch, const tsl_tensor *tensor,
                                         tsli_scan *scan)
{
    tsli_scan_start(scan, tensor->reader, false);
    scan->progress = &batch->progress;
    double share = TSLI_MAX((double)tensor->bytes / (batch->bytes + 1), 0.5 / scan->threads);
    scan->memory_budget = (uint64_t)(share * (double)TSLI_MIN(scan->memory_budget, INT64_MAX)) + 1;
    scan->threads = TSLI_MAX((int)(share * scan->threads + 0.5), 1);
}

#endif
