apiVersion: v2
name: moorline
description: Safe policy deletion, placements that follow the fleet, and CRD copies for Karmada
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [karmada, multi-cluster, admission]
