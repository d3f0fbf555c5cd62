"""Commands through which an agent uses Terret."""
