# The trial's PACS and viewer, in the versions that the node's results are tested with.

FROM debian:bookworm-slim AS orthanc
RUN apt-get update && apt-get install -y --no-install-recommends orthanc orthanc-dicomweb \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o orthanc -g orthanc -m 0700 /var/lib/orthanc
COPY orthanc.json route.lua /opt/trial/
# Without it, Orthanc waits for a delayed acknowledgement after every image.
ENV TCP_NODELAY=1
USER orthanc
CMD ["/usr/sbin/Orthanc", "/opt/trial/orthanc.json"]

FROM node:22-slim AS ohif
WORKDIR /ohif
# OHIF's service worker loads code from a CDN, so it is emptied.
RUN npm pack @ohif/app@3.13.2 && tar -xzf ohif-app-3.13.2.tgz && : > package/dist/init-service-worker.js

FROM nginxinc/nginx-unprivileged:stable-alpine AS viewer
COPY --from=ohif /ohif/package/dist /srv/ohif
COPY app-config.js /srv/ohif/
COPY nginx.conf /etc/nginx/conf.d/default.conf
