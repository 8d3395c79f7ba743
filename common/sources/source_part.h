/* common/sources/source_part.h: the element type of the list that a source reader returns. */
#pragma once

#include "common/dataset/snapshot.h"

typedef struct {
    char *site; /* A value of the site column, or nullptr if the spec has no such column. */
    Snapshot *snapshot;
} SourcePart;
