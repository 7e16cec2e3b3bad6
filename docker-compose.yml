# Needs POSTGRES_PASSWORD, PALMID_ADMIN_KEY and PALMID_ENCRYPTION_KEY, in the environment or in .env.
# See docs/deploying.md.
x-palmid: &palmid
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes: [palmid:/data]
  depends_on:
    database:
      condition: service_healthy

x-database-access: &database-access
  PALMID_DATABASE_URL: postgresql+psycopg://palmid@database/palmid
  # Beside the URL, a password needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 32}
  PALMID_ENCRYPTION_KEY: ${PALMID_ENCRYPTION_KEY:?set it to the output of openssl rand -base64 32}
  PALMID_OLD_ENCRYPTION_KEYS: ${PALMID_OLD_ENCRYPTION_KEYS:-}

services:
  api:
    <<: *palmid
    environment:
      <<: *database-access
      PALMID_ADMIN_KEY: ${PALMID_ADMIN_KEY:?set it to the output of openssl rand -hex 32}
      PALMID_TRAIN: "false"
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *palmid
    command: [worker]
    environment: *database-access
    healthcheck:
      disable: true

  database:
    image: postgres:18-bookworm  # Another Debian release may sort text otherwise than a volume's indexes do.
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: palmid
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, palmid]
      interval: 5s
      retries: 24

volumes:
  palmid:
  database:
