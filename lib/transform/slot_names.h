/* Telling the state of TensorFlow 1's optimizers by its names, for want of an object graph. */
#ifndef TSLI_TRANSFORM_SLOT_NAMES_H
#define TSLI_TRANSFORM_SLOT_NAMES_H

#include "catalog/catalog.h"

typedef enum tsli_role {
    TSLI_ROLE_OTHER,
    TSLI_ROLE_OPTIMIZER,  /* A slot or a counter. */
    TSLI_ROLE_STRAY_SLOT, /* Named like a slot, but its reader has no variable for it. */
} tsli_role;

tsli_role tsli_role_by_name(const tsl_tensor *tensor);

#endif
