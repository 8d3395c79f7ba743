#include "common/sources/graph_mapping/formula_parser.h"

#include "common/base/error.h"
#include "common/sources/graph_mapping/scanner.h"

/* Bounds the recursion depth of the parser and of formula_evaluate(). */
enum { MAX_TERMS = 500 };

typedef enum {
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_COMPARE,
    PRECEDENCE_ADD,
    PRECEDENCE_MULTIPLY,
    PRECEDENCE_TERM
} PrecedenceLevel;

static const struct {
    const char *token;
    PrecedenceLevel level;
    FormulaKind kind;
} operators[] = {
    {"or", PRECEDENCE_OR, FORMULA_OR},
    {"and", PRECEDENCE_AND, FORMULA_AND},
    {"<=", PRECEDENCE_COMPARE, FORMULA_LESS_EQUAL},
    {">=", PRECEDENCE_COMPARE, FORMULA_GREATER_EQUAL},
    {"<>", PRECEDENCE_COMPARE, FORMULA_NOT_EQUAL},
    {"!=", PRECEDENCE_COMPARE, FORMULA_NOT_EQUAL},
    {"<", PRECEDENCE_COMPARE, FORMULA_LESS},
    {">", PRECEDENCE_COMPARE, FORMULA_GREATER},
    {"=", PRECEDENCE_COMPARE, FORMULA_EQUAL},
    {"+", PRECEDENCE_ADD, FORMULA_ADD},
    {"-", PRECEDENCE_ADD, FORMULA_SUBTRACT},
    {"*", PRECEDENCE_MULTIPLY, FORMULA_MULTIPLY},
    {"/", PRECEDENCE_MULTIPLY, FORMULA_DIVIDE},
};

/* Aggregate function names, in the order of GraphMeasureKind. */
static const char *const aggregates[] = {"count", "exists", "sum", "min", "max"};

typedef struct {
    Scanner scanner;
    Mapping *mapping;
    unsigned line;
    unsigned n_terms;
    bool in_aggregate;
    /* The class of the current aggregate, or nullptr until the aggregate names a class. */
    MappingClass *class;
    GError **error;
} FormulaParser;

static Formula *read_expression(FormulaParser *parser, PrecedenceLevel level);

static Formula *reject_formula(const FormulaParser *parser, const char *message)
{
    error_set(parser->error, ERROR_BAD_CONFIG, "%s", message);
    return nullptr;
}

static Formula *create_number_formula(double number)
{
    Formula *formula = formula_new(FORMULA_NUMBER, nullptr, nullptr);
    formula->number = number;
    return formula;
}

static Formula *create_measure_formula(size_t index)
{
    Formula *formula = formula_new(FORMULA_MEASURE, nullptr, nullptr);
    formula->index = index;
    return formula;
}

/*
 * Returns `formula` unless it is a string literal, in which case it frees `formula` and sets an
 * error.
 */
static Formula *require_numeric_formula(const FormulaParser *parser, Formula *formula)
{
    if (formula == nullptr || formula->kind != FORMULA_TEXT)
        return formula;
    formula_free(formula);
    return reject_formula(parser, "text can only be compared with a column, or passed to days()");
}

/*
 * Creates a binary operator node and takes ownership of `left` and `right`. A nullptr operand means
 * that an error is already set.
 */
static Formula *create_binary_formula(const FormulaParser *parser, FormulaKind kind, Formula *left,
                                      Formula *right)
{
    g_autoptr(Formula) node = formula_new(kind, left, right);
    if (left == nullptr || right == nullptr)
        return nullptr;
    if (kind >= FORMULA_EQUAL && (left->kind == FORMULA_COLUMN || right->kind == FORMULA_COLUMN))
        return g_steal_pointer(&node);
    node->left = require_numeric_formula(parser, left);
    if (node->left != nullptr)
        node->right = require_numeric_formula(parser, right);
    return node->left != nullptr && node->right != nullptr ? g_steal_pointer(&node) : nullptr;
}

static bool has_rows_in_graphs(const Mapping *mapping, const MappingClass *class)
{
    bool has_rows = class->kind == CLASS_MASTER_DATA || class->kind == CLASS_TRANSACTIONAL;
    for (size_t i = 0; i < class->n_links; i++) {
        const ClassLink *link = mapping->links->pdata[class->first_link + i];
        has_rows |= link->target->kind == CLASS_TRANSACTIONAL;
    }
    return has_rows;
}

static bool set_aggregate_class(FormulaParser *parser, const char *name)
{
    MappingClass *class = mapping_find_class(parser->mapping, name, parser->error);
    if (class == nullptr)
        return false;
    if (!has_rows_in_graphs(parser->mapping, class))
        return error_set(
            parser->error, ERROR_BAD_CONFIG,
            "%s is not part of any graph, because it is ignored or joins only master data", name);
    if (parser->class != nullptr && parser->class != class)
        return error_set(parser->error, ERROR_BAD_CONFIG,
                         "an aggregate must reference one class, not both %s and %s",
                         parser->class->name, name);
    parser->class = class;
    return true;
}

static Formula *read_aggregate(FormulaParser *parser, GraphMeasureKind kind)
{
    if (parser->in_aggregate)
        return reject_formula(parser, "aggregates cannot be nested");
    parser->in_aggregate = true;
    g_autoptr(Formula) value = nullptr;
    g_autoptr(Formula) condition = nullptr;
    if (kind == GRAPH_MEASURE_COUNT || kind == GRAPH_MEASURE_EXISTS) {
        g_autofree char *name = scanner_read_name(&parser->scanner, parser->error);
        value = name != nullptr && set_aggregate_class(parser, name) ? create_number_formula(1)
                                                                     : nullptr;
    } else {
        value = require_numeric_formula(parser, read_expression(parser, PRECEDENCE_OR));
    }
    if (value == nullptr)
        return nullptr;
    if (scanner_accept(&parser->scanner, "where")) {
        condition = require_numeric_formula(parser, read_expression(parser, PRECEDENCE_OR));
        if (condition == nullptr)
            return nullptr;
    }
    if (parser->class == nullptr)
        return reject_formula(parser, "an aggregate requires a column, written as Class.column");
    GraphMeasure measure = {kind,
                            g_steal_pointer(&parser->class),
                            nullptr,
                            g_steal_pointer(&value),
                            g_steal_pointer(&condition),
                            parser->line};
    parser->in_aggregate = false;
    g_ptr_array_add(parser->mapping->measures, g_memdup2(&measure, sizeof measure));
    return create_measure_formula(parser->mapping->measures->len - 1);
}

static Formula *read_days(FormulaParser *parser)
{
    g_autoptr(Formula) date = read_expression(parser, PRECEDENCE_TERM);
    if (date == nullptr)
        return nullptr;
    if (date->kind != FORMULA_COLUMN && date->kind != FORMULA_TEXT)
        return reject_formula(parser, "days() requires a column or a quoted date");
    bool is_constant = date->kind == FORMULA_TEXT;
    g_autoptr(Formula) days = formula_new(FORMULA_DAYS, g_steal_pointer(&date), nullptr);
    if (!is_constant)
        return g_steal_pointer(&days);
    FormulaScope scope = {0};
    double value = formula_evaluate(days, &scope);
    if (scope.failure == nullptr)
        return create_number_formula(value);
    g_propagate_error(parser->error, scope.failure);
    return nullptr;
}

/* Consumes the closing parenthesis. Takes ownership of `inner_formula`, the parenthesized formula.
 */
static Formula *expect_closing_parenthesis(FormulaParser *parser, Formula *inner_formula)
{
    if (inner_formula == nullptr || scanner_expect(&parser->scanner, ")", parser->error))
        return inner_formula;
    formula_free(inner_formula);
    return nullptr;
}

static Formula *read_function_call(FormulaParser *parser, const char *name)
{
    if (g_ascii_strcasecmp(name, "days") == 0)
        return read_days(parser);
    for (GraphMeasureKind kind = 0; kind < G_N_ELEMENTS(aggregates); kind++) {
        if (g_ascii_strcasecmp(name, aggregates[kind]) == 0)
            return read_aggregate(parser, kind);
    }
    error_set(parser->error, ERROR_BAD_CONFIG,
              "unknown function %s; expected count, exists, sum, min, max or days", name);
    return nullptr;
}

static Formula *read_column(FormulaParser *parser, const char *first_identifier)
{
    bool is_qualified = scanner_accept(&parser->scanner, ".");
    if (is_qualified && !set_aggregate_class(parser, first_identifier))
        return nullptr;
    if (parser->class == nullptr) {
        error_set(parser->error, ERROR_BAD_CONFIG, "qualify the column %s with its class: Class.%s",
                  first_identifier, first_identifier);
        return nullptr;
    }
    char *name = is_qualified ? scanner_read_name(&parser->scanner, parser->error)
                              : g_strdup(first_identifier);
    if (name == nullptr)
        return nullptr;
    Formula *formula = formula_new(FORMULA_COLUMN, nullptr, nullptr);
    formula->text = name;
    formula->index = mapping_intern_column(parser->class, name, parser->line);
    return formula;
}

static Formula *read_identifier(FormulaParser *parser)
{
    g_autofree char *name = scanner_read_name(&parser->scanner, parser->error);
    if (name == nullptr)
        return nullptr;
    if (scanner_accept(&parser->scanner, "("))
        return expect_closing_parenthesis(parser, read_function_call(parser, name));
    if (parser->in_aggregate)
        return read_column(parser, name);
    if (scanner_peek(&parser->scanner) == '.')
        return reject_formula(parser, "a graph may have many rows of a class, so a column must be "
                                      "inside sum, min, max, count or exists");
    for (guint i = 0; i < parser->mapping->measures->len; i++) {
        if (g_strcmp0(((GraphMeasure *)parser->mapping->measures->pdata[i])->name, name) == 0)
            return create_measure_formula(i);
    }
    error_set(parser->error, ERROR_BAD_CONFIG,
              "undefined measure %s; define it on an earlier line of [measures]", name);
    return nullptr;
}

static Formula *read_term(FormulaParser *parser)
{
    Scanner *scanner = &parser->scanner;
    if (scanner_accept(scanner, "("))
        return expect_closing_parenthesis(parser, read_expression(parser, PRECEDENCE_OR));
    if (scanner_accept(scanner, "-"))
        return create_binary_formula(parser, FORMULA_SUBTRACT, create_number_formula(0),
                                     read_expression(parser, PRECEDENCE_TERM));
    if (scanner_accept(scanner, "not")) {
        Formula *operand =
            require_numeric_formula(parser, read_expression(parser, PRECEDENCE_COMPARE));
        return operand != nullptr ? formula_new(FORMULA_NOT, operand, nullptr) : nullptr;
    }
    if (scanner_accept(scanner, "true"))
        return create_number_formula(1);
    if (scanner_accept(scanner, "false"))
        return create_number_formula(0);
    if (g_ascii_isdigit(scanner_peek(scanner)))
        return create_number_formula(g_ascii_strtod(scanner->cursor, (char **)&scanner->cursor));
    if (scanner_peek(scanner) != '\'')
        return read_identifier(parser);
    g_autoptr(Formula) literal = formula_new(FORMULA_TEXT, nullptr, nullptr);
    literal->text = scanner_read_string(scanner, parser->error);
    if (literal->text != nullptr && *literal->text == '\0')
        return reject_formula(parser, "an empty cell is treated as null; test it with \"is null\"");
    return literal->text != nullptr ? g_steal_pointer(&literal) : nullptr;
}

/* Parses the rest of "is [not] null". Takes ownership of `operand`. */
static Formula *read_null_test(FormulaParser *parser, Formula *operand)
{
    g_autoptr(Formula) null_test = formula_new(FORMULA_IS_NULL, operand, nullptr);
    if (scanner_accept(&parser->scanner, "not"))
        null_test = formula_new(FORMULA_NOT, null_test, nullptr);
    return scanner_expect(&parser->scanner, "null", parser->error) ? g_steal_pointer(&null_test)
                                                                   : nullptr;
}

static bool accept_operator(FormulaParser *parser, PrecedenceLevel level, FormulaKind *kind)
{
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        *kind = operators[i].kind;
        if (operators[i].level == level && scanner_accept(&parser->scanner, operators[i].token))
            return true;
    }
    return false;
}

static Formula *read_expression(FormulaParser *parser, PrecedenceLevel level)
{
    if (level == PRECEDENCE_TERM)
        return ++parser->n_terms <= MAX_TERMS
                   ? read_term(parser)
                   : reject_formula(parser, "the formula exceeds the limit of 500 terms");
    Formula *left = read_expression(parser, level + 1);
    if (left != nullptr && level == PRECEDENCE_COMPARE && scanner_accept(&parser->scanner, "is"))
        return read_null_test(parser, left);
    for (FormulaKind kind = 0; left != nullptr && accept_operator(parser, level, &kind);) {
        left = create_binary_formula(parser, kind, left, read_expression(parser, level + 1));
        /* Comparisons do not chain, because "0 < x < 5" would be parsed as "(0 < x) < 5". */
        if (level == PRECEDENCE_COMPARE)
            break;
    }
    return left;
}

Formula *formula_read(Mapping *mapping, const ConfigEntry *entry, GError **error)
{
    FormulaParser parser = {{entry->value}, mapping, entry->line, .error = error};
    g_autoptr(Formula) formula =
        require_numeric_formula(&parser, read_expression(&parser, PRECEDENCE_OR));
    return formula != nullptr && scanner_expect_end(&parser.scanner, error)
               ? g_steal_pointer(&formula)
               : nullptr;
}
