# The node, Orthanc as its PACS, and the OHIF viewer, open to this machine only. docs/deployment.md has the steps.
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

volumes:
  node-data:
  orthanc-data:
