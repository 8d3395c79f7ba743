/* common/sources/connectors/postgres_plan.h: detects plans whose result can change without a write.
 */
#pragma once

/* Returns true if the result of the EXPLAIN VERBOSE plan in $1 depends on more than local tables.
 */
static constexpr char postgres_plan_is_volatile_sql[] =
    "SELECT $1::text ~ 'CURRENT_|LOCALTIME|Foreign Scan|Custom Scan|Sample Scan|::cstring"
    "| on pg_catalog\\.' "
    /* The plan calls a function that is not immutable. */
    "OR EXISTS (SELECT FROM pg_proc, "
    "regexp_matches($1::text, '(?:([\\w$]+)|\"([^\"]+)\")\\(', 'g') AS called "
    "WHERE provolatile <> 'i' AND proname = coalesce(called[1], called[2])) "
    /* The plan uses a user-defined operator whose function is not immutable. */
    "OR EXISTS (SELECT FROM pg_operator o JOIN pg_proc p ON p.oid = o.oprcode "
    "WHERE p.provolatile <> 'i' AND o.oprnamespace <> 'pg_catalog'::regnamespace "
    "AND strpos($1::text, o.oprname || ' ') > 0) "
    /* The plan casts to a date or time from what may be text, such as 'now' or 'today'. */
    "OR EXISTS (SELECT FROM regexp_matches($1::text, "
    "'(?:\\((?:[\\w$]+\\.)?([\\w$]+))?\\)::(?:date|time|ts(?:tz)?(?:multi)?range)', 'g') AS "
    "operand "
    "WHERE (SELECT bool_and(typcategory = 'D') FROM pg_attribute JOIN pg_type t ON t.oid = "
    "atttypid "
    "WHERE attname = operand[1]) IS NOT TRUE)";
