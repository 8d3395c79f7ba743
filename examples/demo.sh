#!/usr/bin/env bash
# Usage: demo.sh BUILD_DIRECTORY
# Starts a proxy and one agent for each of three synthetic shops, runs example queries, and stops.
set -euo pipefail
PATH=$(cd "$1/bin" && pwd):$PATH
shops=$1/demo
"${PYTHON:-python3}" "$(dirname "$0")/shop.py" "$shops"

# The stopped deployment is retained for console.sh.
deployment=$shops/deployment
[ ! -d "$deployment" ] || fedmine down "$deployment" >/dev/null
rm -rf "$deployment"
trap '[ ! -d "$deployment" ] || fedmine down "$deployment"' EXIT
export FEDMINE_CONFIG=$deployment/client.conf

run_step() {
    printf '\n# %s\n$' "$1"
    for argument in "${@:2}"; do
        [[ $argument != *" "* ]] || argument="'$argument'"
        printf ' %s' "$argument"
    done
    echo
    "${@:2}"
}

run_step "Three shops keep their receipts in XML, CSV and SQLite. Each gets its own agent." \
    fedmine up "$deployment" --dataset shop "$shops"/{station.xml,suburb.csv,harbour.sqlite} \
    --sql "SELECT receipt, product FROM sales" --hierarchy "$shops/groups.csv"
run_step "Who is up?" fedmine sites
run_step "What sells together, across all shops? Only counts leave them." \
    fedmine rules --dataset shop --min-support 2% --max-size 2 --top 12 --save shop/rules
run_step "A customer has picked up burgers. What else should we offer?" \
    fedmine recommend --dataset shop --basket burgers --top 3
run_step "What sets the harbour shop apart?" \
    fedmine contrast --dataset shop --site harbour --min-support 2% --top 3
run_step "Each shop also records the purchases of its loyalty cards, with their dates." \
    fedmine up "$deployment" --dataset visits station="$shops/station-cards.csv" \
    suburb="$shops/suburb-cards.csv" harbour="$shops/harbour-cards.csv" \
    --sequence-column card --time-column date
run_step "What do customers come back for within a week?" \
    fedmine sequences --dataset visits --min-support 5% --max-gap 7d --min-confidence 50%
printf '\nThe data stays in %s. Without daemons, try:\n  %s\n\n' "$shops" \
    "$1/bin/fedmine itemsets $shops/station.xml $shops/suburb.csv --min-size 3 --top 5"
printf 'To explore the shops in a browser:\n  make console\n\n'
