# A GitHub workflow that fails a pull request whose results are proven worse than the base's.
# `./evaluate FILE` stands for your own evaluation, which writes any format that `terret compare` reads.
name: No proven harm
on: pull_request
permissions: {contents: read}
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {path: candidate}
      - uses: actions/checkout@v4
        with: {path: baseline, ref: "${{ github.base_ref }}"}
      - name: Install Terret
        run: pipx install "git+$TERRET_REPOSITORY"
        env: {TERRET_REPOSITORY: "${{ vars.TERRET_REPOSITORY }}"}
      - name: Evaluate both
        run: for side in baseline candidate; do (cd "$side" && ./evaluate "../$side.csv"); done
      - name: Compare
        run: terret compare baseline.csv candidate.csv --fail-on harm --markdown >> "$GITHUB_STEP_SUMMARY"
