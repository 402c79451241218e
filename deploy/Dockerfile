# From the repository's root: docker build -f deploy/Dockerfile -t liver-node .

FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1
# The CPU build of torch is gigabytes smaller. For a GPU, name a CUDA index here.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/liver-node && /opt/liver-node/bin/pip install --index-url "$TORCH_INDEX" torch==2.13.0
COPY . /source
RUN /opt/liver-node/bin/pip install '/source[fibrosis]'

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin liver-node \
 && install -d -o liver-node -g liver-node -m 0700 /var/lib/liver-node /etc/liver-node
COPY --from=build /opt/liver-node /opt/liver-node
ENV PATH=/opt/liver-node/bin:$PATH
USER 10001:10001
# Every command finds config.toml here. Mount the folder, not the file: an edit replaces the file.
WORKDIR /etc/liver-node
VOLUME /var/lib/liver-node
EXPOSE 11112 8080
ENTRYPOINT ["liver-node"]
CMD ["serve"]
