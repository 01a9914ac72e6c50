name: Images

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  publish:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        flavour: [cpu, cuda, cuda13, ipex]
    env:
      FLAVOUR: ${{ matrix.flavour }}
    steps:
      - uses: actions/checkout@v4

      - name: Make room for the CUDA libraries
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc

      # The build fails unless the tag is the source's version.
      - name: Build
        run: |
          docker build --file images/Dockerfile --tag image \
            --build-arg FLAVOUR="$FLAVOUR" \
            --build-arg VERSION="${GITHUB_REF_NAME#v}" \
            --build-arg REVISION="$GITHUB_SHA" \
            --label org.opencontainers.image.source="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

      - name: Run a workload
        run: docker run --rm --network none image run --workload mlp-mnist-train --rounds 1

      - name: Publish
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          for tag in "$FLAVOUR-${GITHUB_REF_NAME#v}" "$FLAVOUR"; do
            docker tag image "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
            docker push "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
          done
