"""What each entry and each change says, in words. The pages, the report, the CSV and the CLI print these."""
