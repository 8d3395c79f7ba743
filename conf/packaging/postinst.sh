#!/bin/sh
# Does not start the daemon, which has no configuration before enrollment or initialization.
set -e
[ "$1" = configure ] || exit 0
systemd-sysusers ${DPKG_ROOT:+--root="$DPKG_ROOT"} @NAME@.conf
systemd-tmpfiles ${DPKG_ROOT:+--root="$DPKG_ROOT"} --create @NAME@.conf
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart @UNITS@
fi
