#!/usr/bin/env bash
# Writes deploy/manifests from the chart, or with an argument, writes them into that folder.
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here/manifests}

render() {
  echo "# Rendered from deploy/chart by deploy/render.sh. $1"
  shift
  # Releases of Helm differ in their blank lines.
  helm template moorline "$here/chart" --namespace karmada-system --set uninstallHook=false "$@" | grep -v '^\s*$'
}

render "Apply it to the host cluster." >"$out/host.yaml"
render "Apply it to Karmada, to run under Moorline's own identity." \
  --set rbac.create=true --show-only templates/rbac.yaml >"$out/karmada-rbac.yaml"
