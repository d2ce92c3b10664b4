# Two replicas on PostgreSQL, behind nginx. It uses server.yaml and .env from the repository's root:
# server.yaml must say `database_url_env: DATABASE_URL`, and .env must set POSTGRES_PASSWORD (letters and digits).
#   docker compose --env-file .env -f deploy/compose.replicas.yaml up -d
name: signoff-replicas

x-replica: &replica
  build: { context: .., dockerfile: deploy/Dockerfile }
  env_file: ../.env
  environment:
    # No TLS, since the database is reachable only on this project's own network.
    DATABASE_URL: postgres://signoff:${POSTGRES_PASSWORD:?set it in .env}@postgres/signoff?sslmode=disable
  volumes: ["../server.yaml:/signoff/server.yaml:ro"]
  depends_on:
    postgres: { condition: service_healthy }
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  one: *replica
  two: *replica

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: signoff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, signoff]
      interval: 2s
      retries: 30
    restart: unless-stopped

  nginx:
    image: nginx:stable
    volumes:
      - ./nginx/replicas.conf:/etc/nginx/conf.d/default.conf:ro
      - ./nginx/signoff-proxy.conf:/etc/nginx/signoff-proxy.conf:ro
    ports: ["127.0.0.1:8417:8417"]
    depends_on: [one, two]
    restart: unless-stopped

volumes:
  postgres:
