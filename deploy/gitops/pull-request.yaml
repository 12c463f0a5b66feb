# A GitHub Actions workflow that comments on a pull request with what each member would get or lose, and fails it if a
# workload would be taken out of one or lose an override. It needs `moorline`, `kubectl` and `gh` on the runner, and a kubeconfig that may
# list in the namespace, list Clusters and the cluster-wide policies and overrides, and write nothing.
#
# `pull_request_target` runs this file as the base branch has it, so a pull request cannot change the steps that get the
# kubeconfig. Its files are only read: add no step that runs them. Keep the secret in an environment that only the base
# branch may use.
name: Plan
on: pull_request_target
permissions: {contents: read, pull-requests: write}
jobs:
  render:
    # A kustomization can name any URL, so it is built where there is no kubeconfig and no way to the fleet.
    runs-on: ubuntu-latest
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v4
        with: {path: change, ref: "refs/pull/${{ github.event.pull_request.number }}/merge", persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: base, persist-credentials: false}
      - run: |
          kubectl kustomize base/karmada > base.yaml
          kubectl kustomize change/karmada > change.yaml
      - uses: actions/upload-artifact@v4
        with: {name: manifests, path: "*.yaml"}
  plan:
    needs: render
    runs-on: self-hosted
    environment: plan
    defaults: {run: {shell: bash}}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: manifests}
      - name: Exits with 3 if something would be withdrawn or detached, leave a member, or lose an override
        env: {CONFIG: "${{ secrets.KARMADA_KUBECONFIG }}"}
        run: |
          : > plan.md
          printenv CONFIG > "$RUNNER_TEMP/kubeconfig"
          moorline plan --kubeconfig "$RUNNER_TEMP/kubeconfig" --namespace shop --base base.yaml -f change.yaml \
            --fail-on withdraw,detach,leave,revert -o markdown > plan.md
      - name: Comment
        if: ${{ !cancelled() }}
        env: {GH_TOKEN: "${{ github.token }}", PULL: "${{ github.event.pull_request.html_url }}"}
        run: if [ -s plan.md ]; then gh pr comment "$PULL" --body-file plan.md --edit-last --create-if-none; fi
