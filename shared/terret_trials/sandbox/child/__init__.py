"""The program in which the user's code runs, as three processes.

The supervisor ends every process beneath it when the worker lets go or dies. Its child, the template, imports
the user's module and sees no case. The template forks a session, which answers one request, or all those of
one version where the runner is deterministic.

It runs on whichever Python the project uses, so it needs only the standard library and imports relatively.
"""
