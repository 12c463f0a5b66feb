# A GitHub Actions workflow that fails a pull request which would take a workload out of a member.
# It needs `moorline` on the runner, and a kubeconfig that may list everything in Karmada and write nothing.
name: Plan
on: pull_request
permissions: {contents: read}
jobs:
  plan:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Exits with 3 if something would be withdrawn or detached
        shell: bash
        run: kubectl kustomize karmada | moorline plan --prune --namespace shop -f -
