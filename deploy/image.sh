#!/usr/bin/env bash
# Builds the image without a container engine, as an OCI archive that holds what deploy/Dockerfile would.
#
#   deploy/image.sh registry.example/moorline:0.2.0 moorline.tar [amd64] [arm64]      by default, for this machine
#
# `skopeo copy --all oci-archive:moorline.tar docker://NAME` pushes it, and `kind load image-archive` loads it.
set -euo pipefail
umask 022
usage="usage: image.sh NAME:TAG ARCHIVE [amd64] [arm64]"
name=${1:?$usage} archive=${2:?$usage}
shift 2
[[ $name =~ ^[a-z0-9][a-z0-9._:/-]*:[A-Za-z0-9_][A-Za-z0-9._-]*$ ]] || { echo "$name is not NAME:TAG" >&2 && exit 2; }
[ $# -gt 0 ] || set -- "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"
# containerd knows an image by the name as the kubelet completes it.
[[ $name == */* ]] || name=library/$name
[[ ${name%%/*} == *[.:]* || $name == localhost/* ]] || name=docker.io/$name

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/layout/blobs/sha256"
pack() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -c "$@"; }
digest() { sha256sum | cut -c-64; }

# Stores standard input, and prints the fields that describe it as this media type.
blob() {
  cat >"$work/$1"
  local sum size
  sum=$(digest <"$work/$1") size=$(wc -c <"$work/$1")
  mv "$work/$1" "$work/layout/blobs/sha256/$sum"
  echo "\"mediaType\": \"application/vnd.oci.image.$1\", \"digest\": \"sha256:$sum\", \"size\": $size"
}

manifests=
for architecture; do
  "$(dirname "$0")/programs.sh" "$architecture" "$work/$architecture"
  pack -f "$work/layer" -C "$work/$architecture" LICENSE NOTICE etc usr
  platform="\"architecture\": \"$architecture\", \"os\": \"linux\""
  layer=$(gzip -n <"$work/layer" | blob layer.v1.tar+gzip)
  config=$(blob config.v1+json <<EOF
{$platform, "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest <"$work/layer")"]},
 "config": {"User": "65532:65532", "Env": ["PATH=/usr/local/bin"], "Cmd": ["moorline", "--help"]}}
EOF
  )
  manifest=$(blob manifest.v1+json <<EOF
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": {$config}, "layers": [{$layer}]}
EOF
  )
  manifests+="${manifests:+, }{$manifest, \"platform\": {$platform}}"
done

list() { echo "{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.index.v1+json\", \"manifests\": [$1]}"; }
index=$(list "$manifests" | blob index.v1+json)
names="\"io.containerd.image.name\": \"$name\", \"org.opencontainers.image.ref.name\": \"${name##*:}\""
list "{$index, \"annotations\": {$names}}" >"$work/layout/index.json"
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/layout/oci-layout"
pack -f "$archive" -C "$work/layout" blobs index.json oci-layout
