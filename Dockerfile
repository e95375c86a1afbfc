ARG NODE_IMAGE=node:26-slim

# The releases that src/sandbox/releases.ts pins.
FROM scratch AS releases-amd64
ADD --checksum=sha256:97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096 \
    https://get.helm.sh/helm-v4.2.0-linux-amd64.tar.gz /helm.tar.gz
ADD --checksum=sha256:029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d \
    https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1/kustomize_v5.8.1_linux_amd64.tar.gz /kustomize.tar.gz

FROM scratch AS releases-arm64
ADD --checksum=sha256:1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670 \
    https://get.helm.sh/helm-v4.2.0-linux-arm64.tar.gz /helm.tar.gz
ADD --checksum=sha256:0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142 \
    https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1/kustomize_v5.8.1_linux_arm64.tar.gz /kustomize.tar.gz

FROM releases-${TARGETARCH} AS releases

FROM ${NODE_IMAGE} AS tools
ARG TARGETARCH
WORKDIR /tools
COPY --from=releases / ./
RUN tar -xzf helm.tar.gz --no-same-owner --strip-components=1 linux-${TARGETARCH}/helm \
    && tar -xzf kustomize.tar.gz --no-same-owner kustomize

# The base image has no root certificates but those inside Node, which Helm cannot read.
FROM ${NODE_IMAGE} AS roots
RUN node --print "tls.rootCertificates.join('\n')" > /ca-certificates.crt

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Without scripts, because `prepare` would build sources that are not here yet.
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build-dashboard.js scripts/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
# With SSL_CERT_DIR, the controller trusts a certificate that is mounted there, as Helm does.
ENV NODE_ENV=production SSL_CERT_DIR=/etc/ssl/certs
# For Git sources. ssh does not run for a user who has no entry in /etc/passwd.
RUN if ! command -v git || ! command -v ssh; then \
      apt-get update && apt-get install -y --no-install-recommends git openssh-client && rm -rf /var/lib/apt/lists/*; \
    fi \
    && echo 'fleetwright:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd
WORKDIR /app
COPY --from=tools /tools/helm /tools/kustomize /usr/local/bin/
COPY --from=roots /ca-certificates.crt /etc/ssl/certs/
COPY package.json LICENSE ./
COPY crds crds
COPY config config
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# By number, because the kubelet cannot tell whether a named user is root.
USER 65532:65532
EXPOSE 8443 9440
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["controller"]
