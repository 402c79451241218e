# The node, Orthanc as its PACS, the OHIF viewer and a stand-in for a reporting system, open to this machine only.
# docs/installing.md has the steps.
name: liver-node-trial

services:
  node:
    extends: {file: ../node.compose.yaml, service: node-with-console}
    volumes:
      - ./node:/etc/liver-node:ro
      - node-data:/var/lib/liver-node

  orthanc:
    build: {context: ., target: orthanc}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    environment:
      LIVER_NODE_PASSWORD: ${LIVER_NODE_PASSWORD}
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]
    volumes:
      - orthanc-data:/var/lib/orthanc
    depends_on:
      node: {condition: service_healthy}

  viewer:
    build: {context: ., target: viewer}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [orthanc]

  ris:
    image: python:3.12-slim
    command: [python, /reporting_system.py, 0.0.0.0, "2575"]
    user: nobody
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    volumes:
      - ./reporting_system.py:/reporting_system.py:ro

volumes:
  node-data:
  orthanc-data:
