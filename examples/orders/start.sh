#!/usr/bin/env bash
# Runs both services from the folder BIN, on the empty database that the PG variables name.
#   start.sh BIN
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")

psql --quiet --no-psqlrc --set ON_ERROR_STOP=1 --file "$here/schema.sql"
ORDERS_SESSION_KEY=$(openssl rand -hex 32)
export ORDERS_SESSION_KEY

"$1/prices" "$here/prices.json" &
# Ctrl-C has reached it already, and a second signal would cut its shutdown short.
trap 'trap - EXIT; wait' INT
trap 'kill $!' EXIT
"$1/orders" "$here/orders.json"
