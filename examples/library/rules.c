/*
 * Mines association rules from arrays in memory.
 *
 *   cc rules.c $(pkg-config --cflags --libs fedmine) -o rules
 */
#include <fedmine.h>
#include <stdio.h>
#include <stdlib.h>

enum { BREAD, BUTTER, JAM, MILK, ITEM_COUNT };
enum { BASKET_COUNT = 5, MAX_RULE_COUNT = 10 };

static const char *const item_names[ITEM_COUNT] = {"bread", "butter", "jam", "milk"};
static const uint32_t item_indexes[] = {BREAD, BUTTER, BREAD, BUTTER, JAM,
                                        BREAD, MILK,   BREAD, BUTTER, MILK};
static const size_t basket_offsets[BASKET_COUNT + 1] = {0, 2, 5, 7, 9, 10};

static void print_items(const FedmineResult *result, size_t column, size_t row)
{
    size_t length = 0;
    const uint32_t *ids = fedmine_result_get_list(result, column, row, &length);
    for (size_t i = 0; i < length; i++)
        printf("%s ", fedmine_result_get_item(result, ids[i]));
}

/* The columns of rules are antecedent, consequent, count, support, confidence and lift. */
static void print_rules(const FedmineResult *result)
{
    double confidences[MAX_RULE_COUNT];
    fedmine_result_read_numbers(result, 4, confidences);
    for (size_t row = 0; row < fedmine_result_get_row_count(result); row++) {
        print_items(result, 0, row);
        printf("=> ");
        print_items(result, 1, row);
        printf("(confidence %.2f)\n", confidences[row]);
    }
}

int main(void)
{
    FedmineError *error = NULL;
    FedmineDataset *dataset = fedmine_dataset_new();
    FedmineTask *task = fedmine_task_new(0, 0);
    FedmineQuery *query = fedmine_query_new("rules", &error);
    FedmineResult *result = NULL;
    if (query != NULL && fedmine_query_set_option(query, "min-support", "40%", &error) &&
        fedmine_query_set_option(query, "top", "10", &error) &&
        fedmine_dataset_add_baskets(dataset, "shop", item_names, ITEM_COUNT, item_indexes,
                                    basket_offsets, BASKET_COUNT, &error))
        result = fedmine_task_run(task, dataset, query, &error);

    int status = result != NULL ? EXIT_SUCCESS : EXIT_FAILURE;
    if (result != NULL)
        print_rules(result);
    else
        fprintf(stderr, "%s: %s\n", fedmine_error_get_code(error),
                fedmine_error_get_message(error));
    fedmine_result_free(result);
    fedmine_query_free(query);
    fedmine_task_free(task);
    fedmine_dataset_free(dataset);
    fedmine_error_free(error);
    return status;
}
