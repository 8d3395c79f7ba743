/* common/base/option.h: the descriptor of a named option, which all option tables use. */
#pragma once

typedef struct {
    const char *name;     /* The option's name without the leading dashes, such as "min-support". */
    const char *argument; /* The value's name in the help text; nullptr for a flag. */
    const char *help;
    /*
     * A bit mask of the contexts in which the option applies. Each option table defines the bits.
     */
    unsigned scope;
    bool is_repeatable;
    bool is_required;
    /* Whether the flag also accepts a boolean value, as in --directed=false. */
    bool accepts_boolean;
    /*
     * Whether the value is a path. A relative path is resolved against the configuration file's
     * directory or the working directory.
     */
    bool is_path;
} Option;
