"""Starts the supervisor, wherever this folder is mounted."""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    parent, package = os.path.split(os.path.dirname(__file__))
    sys.path.append(parent)
    __import__(f"{package}.supervisor").supervisor.Supervisor().serve()
