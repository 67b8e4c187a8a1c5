/* The listing in JSON, which --slices shares. */
#ifndef TOOLS_INSPECT_LISTING_H
#define TOOLS_INSPECT_LISTING_H

#include "inspect/job.h"

/* `add_members`, unless NULL, adds to the object of each stored tensor. */
void print_json_listing(const inspect_job *job,
                        void (*add_members)(json_writer *json, const tsl_tensor *tensor));

#endif
