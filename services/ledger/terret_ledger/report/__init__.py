"""The evidence for a period: a page for people, tables for spreadsheets, and a pack that proves both."""
