# One listener and several workers, on PostgreSQL and a shared folder. docs/installing.md has the steps.
name: liver-node

x-node: &node
  environment:
    LIVER_NODE_DATABASE_URL: postgresql://liver:${DATABASE_PASSWORD}@database/liver
  volumes:
    - ./node:/etc/liver-node:ro
    - node-data:/var/lib/liver-node
  networks: [default, database]
  depends_on:
    database: {condition: service_healthy}

services:
  listener:
    <<: *node
    extends: {file: ../node.compose.yaml, service: node-with-console}
    command: [listen]
    # IPv4 only: Docker would hand on an IPv6 connection under its own address, and peers are known by theirs.
    ports: ["0.0.0.0:11112:11112"]

  worker:
    <<: *node
    extends: {file: ../node.compose.yaml, service: node}
    command: [work]
    deploy: {replicas: 2}

  database:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: liver
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?choose a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=liver]
      interval: 5s
      start_period: 1m

networks:
  database: {internal: true}

volumes:
  node-data:
  database:
