# Judges each pull request inside the job, on a stack that is thrown away afterwards.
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
      - name: Install the agent
        run: python3 -m venv .venv && .venv/bin/pip install --editable .
      - name: Write the held-out suite
        run: base64 --decode <<< "$HELDOUT" | gunzip > evals/tickets.heldout.jsonl
        env:
          HELDOUT: ${{ secrets.TERRET_HELDOUT }} # from `gzip < FILE | base64`
      - uses: your-org/terret@main # your copy of Terret
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
