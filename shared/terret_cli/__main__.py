"""`python -m terret_cli` is the `terret` command."""

from terret_cli.main import main

if __name__ == "__main__":
    main()
