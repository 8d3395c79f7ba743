/* common/base/directory.h: makes a rename or a file creation durable across a power failure. */
#pragma once

/* Flushes the entries of the directory `path` to disk. On failure, returns false and sets errno. */
bool directory_sync(const char *path);
