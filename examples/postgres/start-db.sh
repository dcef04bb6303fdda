#!/bin/sh
# Runs PostgreSQL 17 on /data/pg. It trusts every client, so use it for tests only. Run as root.
set -eu

bin=/usr/lib/postgresql/17/bin
data=/data/pg
as_postgres="setpriv --reuid postgres --regid postgres --init-groups"
cd /

if [ ! -d "$data" ]; then
    # The rename comes last, so that a kill cannot leave a half-initialised database.
    rm -rf "$data.new"
    install -d -o postgres -g postgres -m 700 "$data.new"
    $as_postgres "$bin/initdb" --auth trust --encoding UTF8 --no-locale --no-instructions "$data.new"
    echo "host all all all trust" >>"$data.new/pg_hba.conf"
    mv "$data.new" "$data"
fi

# A SIGKILL leaves these behind, and the process id in them may be in use again.
rm -f "$data/postmaster.pid" /run/postgresql/.s.PGSQL.5432.lock
install -d -o postgres -g postgres /run/postgresql

exec $as_postgres "$bin/postgres" -D "$data" -c listen_addresses='*'
