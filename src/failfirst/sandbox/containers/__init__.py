"""The back end for Docker and Podman.

It depends on nothing that Docker Desktop lacks. No program of the host has to run in the container, and
all that passes in or out goes through shared folders or the container's stdin and stdout.
"""
