#!/usr/bin/env bash
# Packs the command line for a release, and writes its krew manifest.
#
#   deploy/package.sh VERSION URL PROGRAMS OUT
#
# PROGRAMS holds OS-ARCH/moorline for each platform, such as darwin-arm64/moorline. OUT will be served at URL.
set -euo pipefail
[ $# = 4 ] || { echo "usage: package.sh VERSION URL PROGRAMS OUT" >&2 && exit 2; }
version=$1 url=$2 programs=$3 out=$4
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
cp "$here/../LICENSE" "$here/NOTICE" "$work"

cat >"$out/moorline.yaml" <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: moorline
spec:
  version: v$version
  homepage: ${url%/releases/*}
  shortDescription: Plan and explain changes to Karmada's placements
  description: |
    Shows what a change of policies would do in each member cluster, says why a
    workload is or is not in one, and drains clusters without a dip. It works with
    Moorline's servers in a Karmada control plane.
  platforms:
EOF
for program in "$programs"/*-*/moorline; do
  platform=$(basename "$(dirname "$program")")
  archive=moorline-$version-$platform.tar.gz
  # Two copies, since krew refuses an archive that has a link in it.
  for name in moorline kubectl-moorline; do install -m 755 "$program" "$work/$name"; done
  tar -czf "$out/$archive" -C "$work" moorline kubectl-moorline LICENSE NOTICE
  cat >>"$out/moorline.yaml" <<EOF
    - selector: {matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}}
      uri: $url/$archive
      sha256: "$(sha256sum <"$out/$archive" | cut -c-64)"
      bin: kubectl-moorline
EOF
done
rm -f "$out/checksums.txt"
(cd "$out" && sha256sum -- *) >"$work/checksums.txt"
mv "$work/checksums.txt" "$out"
