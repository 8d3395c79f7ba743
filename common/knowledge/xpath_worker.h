/*
 * common/knowledge/xpath_worker.h: the worker process that evaluates one XPath expression.
 *
 * The worker reads its time limit in seconds and memory limit in bytes from its arguments, the
 * expression and the container path from the environment, and the document from standard input. It
 * writes a serialized DataTable to standard output.
 */
#pragma once

#define XPATH_WORKER_ARGUMENT "--xpath-worker"
#define XPATH_WORKER_EXPRESSION "FEDMINE_XPATH"
#define XPATH_WORKER_PATH "FEDMINE_XPATH_CONTAINER"

/*
 * Exit statuses of the XPath worker. With XPATH_WORKER_REJECTED, the worker writes the reason to
 * standard output as a serialized string. A timeout terminates the worker with SIGALRM.
 */
enum { XPATH_WORKER_REJECTED = 10, XPATH_WORKER_OUT_OF_MEMORY };

/*
 * Runs the XPath worker and exits if argv[1] is XPATH_WORKER_ARGUMENT; otherwise returns. Call this
 * function first in main().
 */
void xpath_worker_run_if_requested(int argc, char **argv);
