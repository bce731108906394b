# Put POSTGRES_PASSWORD, the models' keys and the webhooks' secrets in .env, then run: docker compose up --detach
# `docker compose logs server` shows the admin's token after the first start.
name: promptward

x-promptward: &promptward
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: .env, required: false}
  environment:
    PROMPTS_URL: postgresql://promptward@database/promptward
    # Apart from the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  # Suites with a `target` or `watch` need the application's code:
  # volumes: ["/path/to/project:/project:ro"]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: promptward
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the temporary server that sets a new database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, promptward]
      interval: 2s
      retries: 30

  server:
    <<: *promptward
    ports: ["127.0.0.1:8420:8420"]
    depends_on:
      database: {condition: service_healthy}

  worker:
    <<: *promptward
    command: [worker]
    healthcheck: {disable: true}
    depends_on:
      server: {condition: service_healthy}

volumes:
  database:
