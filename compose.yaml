# One bot, two workers and their database. See docs/deploying.md.
# ./etc/kvet.toml needs: state = "/var/lib/kvet/state", clone = "/linux",
# database = "postgres://kvet@db/kvet" and, under [web], listen = "0.0.0.0:8080".
x-kvet: &kvet
  build: .
  restart: unless-stopped
  environment:
    PGPASSWORD: ${KVET_DB_PASSWORD:?}
  depends_on:
    db:
      condition: service_healthy

services:
  serve:
    <<: *kvet
    command: [serve, --no-worker, --config, /etc/kvet/kvet.toml]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - state:/var/lib/kvet
      - ./etc:/etc/kvet:ro
      - ${KVET_TREE:?}:/linux:ro

  # Workers run strangers' code, and get the config but none of the secrets beside it.
  worker:
    <<: *kvet
    command: [worker, --config, /etc/kvet/kvet.toml]
    deploy:
      replicas: 2
    healthcheck:
      disable: true
    # What bubblewrap needs to make its namespaces and mount /proc. No capability is added.
    # Podman ignores "systempaths" when Docker Compose sends it, and needs KVET_UNMASK='unmask=/proc/*'.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - ${KVET_UNMASK:-systempaths=unconfined}
    volumes:
      - /var/lib/kvet
      - ./etc/kvet.toml:/etc/kvet/kvet.toml:ro
      - ${KVET_TREE:?}:/linux:ro

  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: kvet
      POSTGRES_PASSWORD: ${KVET_DB_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, -U, kvet]
      interval: 5s
    volumes: [db:/var/lib/postgresql/data]

volumes:
  state:
  db:
