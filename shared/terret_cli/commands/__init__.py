"""The commands, in a package for each service and one each for projects, suites, agents and operators.

`terret --help` imports them all, so a module imports anything heavy only inside the command that needs it.
"""
