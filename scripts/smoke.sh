#!/usr/bin/env bash
# Needs a Docker engine. Builds the stack under a name of its own, imports a synthetic shop, waits for a personal
# list, and removes the stack. For the GPU: COMPOSE_FILE=docker-compose.yml:docker-compose.gpu.yml scripts/smoke.sh
set -euo pipefail
cd "$(dirname "$0")/.."
export COMPOSE_PROJECT_NAME=transrec-smoke API_PORT=${API_PORT:-18000}
trap 'docker compose down --volumes' EXIT

docker compose up --build --detach --wait api
docker compose up --build --detach trainer
docker compose exec -T trainer python -c \
  "from pathlib import Path; from transrec.synthetic import generate_shop; generate_shop().write(Path('/tmp'))"
docker compose exec -T trainer transrec import /tmp/events.parquet --items /tmp/items.parquet
key=$(docker compose exec -T api transrec keys | sed -n 's/^TRANSREC_API_KEY=//p')

for _ in $(seq 150); do
  list=$(curl --silent --show-error --header "Authorization: Bearer $key" "http://127.0.0.1:$API_PORT/users/u1/recommendations")
  if [[ $list == *'"personal"'* ]]; then
    echo "Passed: $list"
    exit 0
  fi
  sleep 2
done
docker compose logs
echo "Failed: no personal list after five minutes." >&2
exit 1
