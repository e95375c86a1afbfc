# Publishes the image, the chart and the package when a version's tag is pushed. See docs/development.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    # Naming the shell turns on pipefail.
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    outputs:
      version: ${{ steps.names.outputs.version }}
      owner: ${{ steps.names.outputs.owner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
          package-manager-cache: false
      - name: Check that the tag is the package's version
        id: names
        run: |
          version=$(node --print 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but package.json has version $version"
            exit 1
          fi
          # Registries take only lower case.
          printf 'version=%s\nowner=%s\n' "$version" "${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: npm run test:long

  image:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          tags: ghcr.io/${{ needs.test.outputs.owner }}/fleetwright:${{ needs.test.outputs.version }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.test.outputs.version }}

  chart:
    # The chart names the image, so it must not appear first.
    needs: [test, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      packages: write
    env:
      OWNER: ${{ needs.test.outputs.owner }}
      VERSION: ${{ needs.test.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Package the chart, with the released image as its default
        run: |
          sed --in-place "s|^  repository: fleetwright$|  repository: ghcr.io/$OWNER/fleetwright|" chart/values.yaml
          helm package chart
          helm template "fleetwright-$VERSION.tgz" | grep --fixed-strings "ghcr.io/$OWNER/fleetwright:$VERSION"
      - name: Push the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "fleetwright-$VERSION.tgz" "oci://ghcr.io/$OWNER/charts"

  package:
    # Last, because npm never takes the same version twice.
    needs: [test, chart]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
          package-manager-cache: false
      - run: npm ci
      - name: Publish the package
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          CHANNEL: ${{ contains(needs.test.outputs.version, '-') && 'next' || 'latest' }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          npm publish --tag "$CHANNEL"
