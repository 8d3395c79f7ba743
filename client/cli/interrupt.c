#include "client/cli/interrupt.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/error.h"

static Budget *job_budget;
/* The cancellation error. It is preallocated, because a signal handler cannot allocate memory. */
static GError *cancel_error;
static _Atomic(const char *) cleanup_path;
static _Atomic int received_signal;

static void exit_with_signal(int signal_number)
{
    const char *path = cleanup_path;
    if (path != nullptr)
        unlink(path);
    (void)signal(signal_number, SIG_DFL);
    (void)raise(signal_number);
}

static void on_signal(int signal_number)
{
    GError *expected = nullptr;
    if (atomic_exchange(&received_signal, signal_number) != 0)
        exit_with_signal(signal_number);
    else
        atomic_compare_exchange_strong(&job_budget->stop_reason, &expected, cancel_error);
}

void interrupt_install_handlers(Budget *budget)
{
    job_budget = budget_ref(budget);
    error_set(&cancel_error, ERROR_CANCELLED, "interrupted");
    const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signal_numbers); i++) {
        /* A signal that the parent process ignores (for example under nohup) remains ignored. */
        struct sigaction previous_action;
        if (sigaction(signal_numbers[i], nullptr, &previous_action) == 0 &&
            previous_action.sa_handler != SIG_IGN)
            sigaction(signal_numbers[i], &(struct sigaction){.sa_handler = on_signal}, nullptr);
    }
    /* With SIGXFSZ ignored, exceeding the file size limit is an ordinary write error. */
    (void)signal(SIGXFSZ, SIG_IGN);
}

void interrupt_set_cleanup_path(const char *path)
{
    cleanup_path = path;
}

void interrupt_reraise_signal(void)
{
    if (received_signal != 0)
        exit_with_signal(received_signal);
}
