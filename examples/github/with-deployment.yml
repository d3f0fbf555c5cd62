# Has a deployment's gate judge each pull request. The job needs no held-out case, model key or agent's packages.
name: Terret
on:
  pull_request:
    paths: ["src/helpdesk/prompts/**"] # as `harness` in terret.toml
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: your-org/terret@main # your copy of Terret, at the deployment's version
        with:
          url: ${{ vars.TERRET_URL }}
          token: ${{ secrets.TERRET_AUTHOR_TOKEN }}
