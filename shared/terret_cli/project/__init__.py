"""A project on disk: terret.toml, its harness and its `.terret` folder. Nothing here calls a service."""
