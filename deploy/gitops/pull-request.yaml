# A GitHub Actions workflow that comments on a pull request with what each member would get or lose, and fails it if a
# workload would be taken out of one. It needs `moorline`, `kubectl` and `gh` on the runner, and a kubeconfig that may
# list in the namespace, list Clusters and the cluster-wide policies and overrides, and write nothing.
name: Plan
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  plan:
    runs-on: self-hosted
    defaults: {run: {shell: bash}}
    steps:
      - uses: actions/checkout@v4
        with: {path: change}
      - uses: actions/checkout@v4
        with: {path: base, ref: "${{ github.event.pull_request.base.sha }}"}
      - name: Exits with 3 if something would be withdrawn or detached, or leave a member
        run: |
          : > plan.md
          kubectl kustomize base/karmada > base.yaml
          kubectl kustomize change/karmada | moorline plan --namespace shop --base base.yaml -f - -o markdown > plan.md
      - name: Comment
        if: ${{ !cancelled() }}
        env: {GH_TOKEN: "${{ github.token }}", PULL: "${{ github.event.pull_request.html_url }}"}
        run: if [ -s plan.md ]; then gh pr comment "$PULL" --body-file plan.md --edit-last --create-if-none; fi
