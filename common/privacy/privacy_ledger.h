/*
 * common/privacy/privacy_ledger.h: the durable record of the privacy budget that a site has spent.
 *
 * The total is stored twice: as entries of ledger.db in the state directory, and in a checkpoint
 * file outside that directory. The larger total applies, so reverting one file refunds nothing. An
 * agent never creates its ledger, so a lost ledger is not mistaken for an unspent budget.
 */
#pragma once

#include "common/formats/data_table.h"
#include "common/privacy/disclosure.h"

#define PRIVACY_LEDGER_DATABASE "ledger.db"

/* A site's ledger. Thread-safe. */
typedef struct PrivacyLedger PrivacyLedger;

/* One charge against the budget. Each string may be nullptr. */
typedef struct {
    const char *dataset, *job, *user;
    Rho rho;
} LedgerCharge;

/* Returns whether the database or the checkpoint file of the site configured by `file` exists. */
bool privacy_ledger_exists(const ConfigFile *file, const char *state_directory);

/*
 * Records the operator's declaration that the site has spent at least `spent_rho`, and creates
 * missing ledger files. Never lowers the recorded total. No agent may have the ledger open.
 */
[[nodiscard]] bool privacy_ledger_declare_spent(const ConfigFile *file, const char *state_directory,
                                                Rho spent_rho, GError **error);

/*
 * Creates an empty ledger for a site that adopts differential privacy. Does nothing if either
 * ledger file exists.
 */
[[nodiscard]] bool privacy_ledger_create_if_absent(const ConfigFile *file,
                                                   const char *state_directory, GError **error);

/*
 * Adds the entries of the ledger in `backup_directory` to the ledger in `state_directory`. If any
 * entry is new, later charges may be lost too, so privacy_ledger_open() fails until the next
 * privacy_ledger_declare_spent().
 */
[[nodiscard]] bool privacy_ledger_merge_backup(const char *state_directory,
                                               const char *backup_directory, GError **error);

/*
 * Opens the ledger under the terms in `file`. Fails, naming the remedy, if either ledger file is
 * missing or corrupt.
 */
[[nodiscard]] PrivacyLedger *privacy_ledger_open(ConfigFile *file, const char *state_directory,
                                                 GError **error);
void privacy_ledger_free(PrivacyLedger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrivacyLedger, privacy_ledger_free)

/* Replaces the terms that apply to later charges, including those of jobs that are already open. */
void privacy_ledger_set_terms(PrivacyLedger *ledger, const DisclosureTerms *terms);
DisclosureTerms privacy_ledger_get_terms(PrivacyLedger *ledger);

/* Fails with ERROR_FORBIDDEN if a charge of `rho` would exceed the lifetime budget. */
[[nodiscard]] bool privacy_ledger_check_remaining(PrivacyLedger *ledger, Rho rho, GError **error);

/* Returns the total of all charges, without accessing the disk. */
Rho privacy_ledger_get_spent(const PrivacyLedger *ledger);

/*
 * Records `charge`, and returns true only when both files are synced. Fails with ERROR_FORBIDDEN,
 * and records nothing, if the total would exceed the lifetime budget.
 */
[[nodiscard]] bool privacy_ledger_charge(PrivacyLedger *ledger, const LedgerCharge *charge,
                                         GError **error);

/* Returns the entries, oldest first, with the cumulative epsilon. */
[[nodiscard]] DataTable *privacy_ledger_list_entries(PrivacyLedger *ledger, Budget *budget,
                                                     GError **error);
