name: Release
on:
  push:
    tags: ["v*"]
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
  publish:
    needs: check
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag, the crates and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "appVersion: $version" deploy/chart/Chart.yaml
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - name: Build and push the image
        run: |
          docker build -f deploy/Dockerfile -t "$IMAGE:$VERSION" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE:$VERSION"
      - name: Publish the chart, the manifests and the command line
        run: |
          mkdir dist bin
          sed -i "s|^  repository: moorline$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart --destination dist
          deploy/render.sh dist
          docker cp "$(docker create "$IMAGE:$VERSION"):/usr/local/bin/moorline" bin/
          ln -s moorline bin/kubectl-moorline
          tar -czf "dist/moorline-$VERSION-linux-amd64.tar.gz" -C bin moorline kubectl-moorline
          (cd dist && sha256sum -- * >../checksums.txt)
          gh release create "$GITHUB_REF_NAME" dist/* checksums.txt --generate-notes
