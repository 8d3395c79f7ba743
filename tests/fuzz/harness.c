/*
 * The libFuzzer entry points. FUZZ_TARGET selects the target; if it is unset, the targets are
 * listed.
 */
#include <stdio.h>

#include "tests/fuzz/target.h"
#include "tests/unit/sources.h"

enum { BUDGET_BYTES = 64 << 20, MAX_RESULTS = 2000 };

/* NOLINTBEGIN(readability-identifier-naming) */
int LLVMFuzzerInitialize(const int *n_arguments, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
/* NOLINTEND(readability-identifier-naming) */

static const FuzzTarget *selected_target;

void target_add_seed(Buffer *seed)
{
    g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, seed->data, seed->size);
    g_autofree char *path = g_build_filename(g_getenv("FUZZ_CORPUS"), name, nullptr);
    require(g_file_set_contents_full(path, (char *)seed->data, (gssize)seed->size,
                                     G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
    buffer_clear(seed);
}

char *input_split_first_line(const FuzzInput *input, FuzzInput *remaining_input)
{
    size_t length = strcspn(input->text, "\n");
    size_t n_skipped_bytes = MIN(length + 1, input->size);
    *remaining_input = (FuzzInput){input->bytes + n_skipped_bytes, input->size - n_skipped_bytes,
                                   input->text + n_skipped_bytes, input->budget};
    return g_strndup(input->text, length);
}

const char *input_write_file(const FuzzInput *input, const char *name)
{
    /*
     * Remove the old file first, because some file systems flush a file to disk when it is
     * overwritten in place.
     */
    const char *path = sources_get_path(name);
    (void)remove(path);
    require(g_file_set_contents_full(path, input->text, (gssize)input->size,
                                     G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
    return path;
}

/*
 * By default GLib terminates with a signal that libFuzzer does not catch, which would lose the
 * failing input.
 */
static void abort_on_log_message([[maybe_unused]] const char *domain,
                                 [[maybe_unused]] GLogLevelFlags level, const char *message,
                                 [[maybe_unused]] void *context)
{
    (void)fprintf(stderr, "%s\n", message);
    abort();
}

int LLVMFuzzerInitialize([[maybe_unused]] const int *n_arguments,
                         [[maybe_unused]] char ***arguments)
{
    const FuzzTarget *const tables[] = {file_targets,  text_targets, packed_targets,
                                        round_targets, peer_targets, worker_targets};
    const char *name = g_getenv("FUZZ_TARGET");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const FuzzTarget *target = tables[i]; target->name != nullptr; target++) {
            if (name == nullptr)
                printf("%s %u\n", target->name, target->run_count);
            else if (g_str_equal(name, target->name))
                selected_target = target;
        }
    }
    if (selected_target == nullptr)
        exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
    g_log_set_default_handler(abort_on_log_message, nullptr);
    g_autoptr(Budget) budget = budget_new(0, 0);
    if (selected_target->write_seeds != nullptr && g_getenv("FUZZ_CORPUS") != nullptr)
        selected_target->write_seeds(budget);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(Budget) budget = budget_new(BUDGET_BYTES, MAX_RESULTS);
    g_autoptr(GError) error = nullptr;
    g_autofree char *text = g_malloc0(size + 1);
    memcpy(text, bytes, size);
    bool is_accepted = selected_target->run(&(FuzzInput){bytes, size, text, budget}, &error);
    require(is_accepted == (error == nullptr));
    require(is_accepted || *error->message != '\0');
    require(budget->used_bytes == 0);
    return 0;
}
