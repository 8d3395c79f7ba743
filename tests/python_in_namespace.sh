#!/bin/sh
# Runs Python in a private network namespace, so that a parallel test cannot bind the port of a
# daemon that another test is restarting.
exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "${PYTHON:-/usr/bin/python3}" "$@"
