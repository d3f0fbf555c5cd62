"""Reads a message by rules.

`quoting` hides what is not the user's voice, `terms` tags the known phrases, and `clauses` cuts them up.
`subjects` sets aside style words that describe the world. `wishes` finds what a clause asks for, and `frames`
for how long and where. `message` joins them.
"""
