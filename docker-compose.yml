# Settings come from .env, where there is one: see .env.example. Files to import go in ./data.

x-transrec: &transrec
  build: .
  init: true
  env_file:
    - path: .env
      required: false
  environment:
    TRANSREC_HOME: /var/lib/transrec
    TRANSREC_DATABASE_URL: postgresql://transrec@postgres:5432/transrec
    TRANSREC_REDIS_URL: redis://redis:6379/0
    PGPASSWORD: ${POSTGRES_PASSWORD:-transrec}
  volumes:
    - models:/var/lib/transrec
    - ./data:/srv/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: transrec
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-transrec}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, as the image's first, temporary server answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, transrec]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *transrec
    command: [transrec, migrate]
    depends_on:
      postgres:
        condition: service_healthy
    restart: "no"

  api:
    <<: *transrec
    command: [transrec, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${API_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 5s
      start_period: 60s

  trainer:
    <<: *transrec
    command: [transrec, worker]

volumes:
  postgres:
  models:
