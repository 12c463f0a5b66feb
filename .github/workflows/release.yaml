name: Release
on:
  push:
    tags: ["v*"]
permissions: {contents: read}
jobs:
  check:
    uses: ./.github/workflows/check.yaml
  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - name: Build the command line
        run: |
          for pair in aarch64:arm64 x86_64:amd64; do
            target=${pair%:*}-apple-darwin
            rustup target add "$target"
            cargo build --release --locked --target "$target" -p moorline --bin moorline
            mkdir -p "programs/darwin-${pair#*:}"
            cp "target/$target/release/moorline" "programs/darwin-${pair#*:}/"
          done
          programs/darwin-arm64/moorline --version
      - uses: actions/upload-artifact@v4
        with: {name: macos, path: programs}
  publish:
    needs: [check, macos]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: macos, path: programs}
      - name: Check that the tag, the crates and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "appVersion: $version" deploy/chart/Chart.yaml
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - name: Build the image and the command line
        run: |
          sudo apt-get update && sudo apt-get install --yes gcc-aarch64-linux-gnu skopeo
          rustup target add aarch64-unknown-linux-gnu
          deploy/image.sh "$IMAGE:$VERSION" image.tar amd64 arm64
          install -D target/x86_64-unknown-linux-gnu/release/moorline programs/linux-amd64/moorline
          install -D target/aarch64-unknown-linux-gnu/release/moorline programs/linux-arm64/moorline
      - name: Test the chart with that image
        run: |
          kind create cluster --wait 2m
          kind load image-archive image.tar
          cargo chart-test --image "$IMAGE:$VERSION"
      - name: Publish
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all oci-archive:image.tar "docker://$IMAGE:$VERSION"
          sed -i "s|^  repository: moorline$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart --destination dist
          deploy/render.sh dist
          deploy/package.sh "$VERSION" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" programs dist
          gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
