/* Dense values in nested brackets, as NumPy's print() lays them out. */
#ifndef TOOLS_INSPECT_GRID_H
#define TOOLS_INSPECT_GRID_H

#include "inspect/subject.h"

/* Unless `prints_all`, a large subject shows and reads only its edges. Returns whether it did. */
bool grid_print(const subject *values, bool prints_all);

#endif
