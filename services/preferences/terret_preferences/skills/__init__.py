"""Skill choice as a service: `terret.skills.Chooser`, with its memory in the database."""
