/* xml/container_reader.h: reads an untrusted container document, one version at a time. */
#pragma once

#include "common/text/text_file.h"
#include "xml/container.h"

typedef struct {
    /* Called at the start of a container. The name of the root may be "". */
    bool (*on_container_start)(void *context, const char *name, GError **error);
    void (*on_container_end)(void *context);
    /*
     * Called for each version. May modify `provenance` and take ownership of the fields of
     * `content`.
     */
    bool (*on_version)(void *context, Provenance *provenance, ContainerContent *content,
                       GError **error);
    void *context;
} ContainerVisitor;

/* Parses `file` and calls `visitor`. Errors include the file name and line number. */
bool container_read(const TextFile *file, const ContainerVisitor *visitor, Budget *budget,
                    GError **error);

/* Writes an entire XML fragment to `sink`. */
typedef bool (*ContentWriter)(const void *context, ByteSink sink, GError **error);

/* Parses the output of container_write_content(). `name` is used in error messages. */
bool container_read_content(ContentWriter write_content, const void *context, const char *name,
                            ContainerContent *content, Budget *budget, GError **error);
