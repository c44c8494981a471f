#!/usr/bin/env bash
# Installs those of PostgreSQL, Redis, sqlite3, Chromium and Docker Compose that are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PATH$(printf ':%s' /usr/lib/postgresql/*/bin):$PWD/.venv/tools/bin"

has() { command -v "$1" >/dev/null; }

from_debian() {
  local as_root=()
  has apt-get || return 1
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update --quiet=2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends "$@"
}

from_conda_forge() {
  local conda action=create
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  [[ -d .venv/tools ]] && action=install
  "$conda" "$action" --yes --quiet --prefix "$PWD/.venv/tools" --override-channels --channel conda-forge "$@"
}

give_up() {
  echo "Could not install $1. Put it on the PATH, then run this again." >&2
  exit 1
}

has initdb || from_debian postgresql || from_conda_forge postgresql || give_up PostgreSQL
has redis-server || from_debian redis-server || from_conda_forge redis-server || give_up Redis
has sqlite3 || from_debian sqlite3 || from_conda_forge sqlite || give_up SQLite
has chromium || from_debian chromium || give_up Chromium
# Debian 12's Compose is too old for the file.
docker compose version &>/dev/null || has docker-compose || from_conda_forge docker-compose ||
  echo "Docker Compose is missing, so the tests of docker-compose.yml will be skipped." >&2
