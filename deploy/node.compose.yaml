# What every container of the node has in common. The trial and the cluster extend it.
services:
  node:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 20s
    environment:
      LIVER_NODE_PASSWORD: ${LIVER_NODE_PASSWORD:?choose a password of 12 or more letters and digits}

  node-with-console:
    extends: node
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/health')"]
      interval: 15s
      start_period: 2m
