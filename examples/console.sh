#!/usr/bin/env bash
# Usage: console.sh BUILD_DIRECTORY
# Restarts the demo's daemons, prints the console credentials, and stops the daemons on Enter.
set -euo pipefail
PATH=$(cd "$1/bin" && pwd):$PATH
deployment=$1/demo/deployment

trap 'fedmine down "$deployment"' EXIT
fedmine up "$deployment" >/dev/null
printf '\nOpen the console in a browser, and sign in:\n\n'
sed -nE 's/^(url|user|password) = /  \1\t/p' "$deployment/client.conf" | expand -t 12
printf '\nPress Enter to stop it.\n'
read -r || true
