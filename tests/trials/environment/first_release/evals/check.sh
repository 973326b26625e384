#!/bin/sh
test -e done || cat "$(dirname "$0")/hint.txt"
