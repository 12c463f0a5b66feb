#!/usr/bin/env bash
# Gives Moorline an identity of its own in Karmada, and prints a kubeconfig for it. Run it with Karmada's admin
# kubeconfig. Arguments after the first go to Helm, such as --set rbac.importCrds=true.
#
#   deploy/own-identity.sh https://karmada-apiserver.karmada-system.svc:5443 > moorline.kubeconfig
#   deploy/own-identity.sh --remove        after an uninstall: revokes the token, and removes the account and its roles
set -euo pipefail
server=${1:?usage: own-identity.sh URL-OF-KARMADA-AS-THE-POD-SEES-IT|--remove [HELM-FLAG...]}
shift

roles=$(helm template moorline "$(dirname "$0")/chart" --set rbac.create=true --show-only templates/rbac.yaml "$@")
if [ "$server" = --remove ]; then
  # The binding knows the namespace, which the flags of the first run may have set.
  namespace=$(kubectl get clusterrolebinding moorline --ignore-not-found -o 'jsonpath={.subjects[0].namespace}')
  namespace=${namespace:-$(sed -n '/^  namespace: "/{s/.*"\(.*\)"/\1/p;q;}' <<<"$roles")}
  exec kubectl delete --ignore-not-found -n "$namespace" secret/moorline-token \
    {serviceaccount,role,rolebinding,clusterrole,clusterrolebinding}/moorline
fi
kubectl apply -f - <<<"$roles" >&2
namespace=$(kubectl get clusterrolebinding moorline -o 'jsonpath={.subjects[0].namespace}')

# A token in a Secret does not expire, and deleting the Secret revokes it.
kubectl apply -n "$namespace" -f - >&2 <<EOF
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: moorline-token
  annotations: {kubernetes.io/service-account.name: moorline}
EOF
kubectl wait -n "$namespace" secret/moorline-token --for='jsonpath={.data.token}' --timeout=60s >&2
token=$(kubectl get -n "$namespace" secret moorline-token -o 'go-template={{base64decode .data.token}}')
ca=$(kubectl config view --minify --flatten -o 'jsonpath={.clusters[0].cluster.certificate-authority-data}')

cat <<EOF
apiVersion: v1
kind: Config
current-context: moorline
contexts: [{name: moorline, context: {cluster: karmada, user: moorline}}]
clusters: [{name: karmada, cluster: {server: "$server", certificate-authority-data: "$ca"}}]
users: [{name: moorline, user: {token: "$token"}}]
EOF
