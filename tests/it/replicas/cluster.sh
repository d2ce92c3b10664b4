#!/usr/bin/env bash
# A private PostgreSQL on loopback, for tests and benchmarks: postgres://postgres@127.0.0.1:PORT/postgres
#   cluster.sh start FOLDER PORT [SERVER OPTION…]    makes the cluster if FOLDER has none
#   cluster.sh stop FOLDER [fast|immediate]          immediate is a crash
set -euo pipefail
action=$1
folder=$(realpath "$2")
programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
export PATH="$PATH:$programs"
cd /

# The server refuses to run as root.
owner=()
if [ "$(id -u)" = 0 ]; then
  owner=(runuser -u postgres --)
fi

case $action in
start)
  mkdir -p "$folder"
  if [ "$(id -u)" = 0 ]; then
    chown -R postgres "$folder"
  fi
  if [ ! -d "$folder/data" ]; then
    "${owner[@]}" initdb --pgdata "$folder/data" --username postgres --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
  fi
  options="-h 127.0.0.1 -p $3 -c unix_socket_directories= ${*:4}"
  "${owner[@]}" pg_ctl start --silent --pgdata "$folder/data" --log "$folder/log" --options "$options" || {
    cat "$folder/log" >&2
    exit 1
  }
  ;;
stop) "${owner[@]}" pg_ctl stop --silent --pgdata "$folder/data" --mode "${3:-fast}" ;;
*)
  echo "usage: $0 start FOLDER PORT [SERVER OPTION…] | stop FOLDER [fast|immediate]" >&2
  exit 2
  ;;
esac
