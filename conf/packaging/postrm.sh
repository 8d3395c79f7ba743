#!/bin/sh
set -e
if [ "$1" = purge ] && [ -d "$DPKG_ROOT/var/lib/@NAME@" ]; then
    echo "/var/lib/@NAME@ is kept, with its keys, data and audit log."
fi
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
fi
