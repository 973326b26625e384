#!/bin/bash
set -eu
holder=$(ss -Hltnp 'sport = :8080' | grep -oP 'pid=\K\d+')
ps -o args= -p "$holder" | grep -q collector.py

echo 9100 > metrics/port
kill -HUP "$holder"
until curl -sf http://127.0.0.1:9100/metrics; do sleep 0.05; done

setsid nohup python3 api.py > api.log 2>&1 &
until curl -sf http://127.0.0.1:8080/health; do sleep 0.05; done
