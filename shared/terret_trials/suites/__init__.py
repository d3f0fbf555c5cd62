"""Cases and suites: reading them as people save them, splitting them, and finding them in other files."""
