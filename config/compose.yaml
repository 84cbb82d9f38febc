# Trunkline with PostgreSQL. It needs three files beside it (see docs/operating.md):
# trunkline.env and trunkline.pem from `trunkline setup`, and .env with BOT_UID and DB_PASSWORD.
name: trunkline

services:
  bot:
    build:
      context: ..
      dockerfile: config/Dockerfile
    # The credentials are mounted as they are, readable by their owner alone.
    user: ${BOT_UID:?set it in .env to the output of id -u}
    environment:
      TRUNKLINE_SETTINGS: /run/secrets/trunkline.env
      TRUNKLINE_DATABASE_URL: postgresql://trunkline:${DB_PASSWORD:?set it in .env}@database/trunkline
    secrets: [trunkline.env, trunkline.pem]
    volumes: ["mirrors:/data"]
    ports: ["127.0.0.1:8080:8080"] # for a proxy that ends TLS
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 40s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: trunkline
      POSTGRES_PASSWORD: ${DB_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that initialises a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trunkline]
      interval: 3s
      retries: 20
    restart: unless-stopped

secrets:
  trunkline.env:
    file: trunkline.env
  trunkline.pem:
    file: trunkline.pem

volumes:
  mirrors:
  database:
