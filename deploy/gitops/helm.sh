#!/usr/bin/env bash
# Reinstalls a release that holds policies. Helm waits for a deletion only with --wait. Without it, the install could
# adopt a policy that is still terminating, report success, and lose the policy a moment later.
set -euo pipefail
helm uninstall shop --namespace shop --wait
helm install shop ./chart --namespace shop
moorline status --namespace shop --wait --timeout 5m
