# SPDX-License-Identifier: MIT
# Alerts on the series of tracetop --format=prometheus. Add this file to Prometheus's rule_files.
# An alert says which machine to look at; tracetop there, or its log, says why.
groups:
  - name: tracetop
    rules:
      - alert: TracetopDeadlock
        expr: tracetop_findings_active{kind="deadlock"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Threads on {{ $labels.instance }} are deadlocked.

      - alert: TracetopFailure
        expr: increase(tracetop_findings_total{kind=~"oom-kill|crash-loop|stuck-request"}[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} had a finding of kind {{ $labels.kind }}."

      - alert: TracetopLastingFinding
        # The kinds that are left out hold nobody up, or have an alert of their own.
        expr: >-
          avg_over_time(clamp_max(tracetop_findings_active{
          kind!~"deadlock|oom-kill|crash-loop|stuck-request|hot-code|busy-poll|short-lived|lost-events"
          }, 1)[5m:15s]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has had findings of kind {{ $labels.kind }} most of the time."

      - alert: TracetopHeldUp
        expr: rate(tracetop_command_held_up_seconds_total{command!="(others)"}[5m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            On average {{ $value | humanize }} threads of {{ $labels.command }} on
            {{ $labels.instance }} are held up by others.

      - alert: TracetopSlowReplies
        # A long poll is a slow reply too, so the rate must be well above its own past.
        expr: >-
          rate(tracetop_peer_slow_replies_total{service!="(others)"}[5m])
          > 1 + 4 * (rate(tracetop_peer_slow_replies_total[1h] offset 30m)
          or 0 * rate(tracetop_peer_slow_replies_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.command }} on {{ $labels.instance }} gets {{ $value | humanize }} slow replies
            a second from {{ $labels.service }}.

      - alert: TracetopMemoryStalls
        expr: rate(tracetop_memory_stall_seconds_total[5m]) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Threads on {{ $labels.instance }} lose {{ $value | humanize }} s a second to memory.

      - alert: TracetopLosingEvents
        expr: rate(tracetop_lost_events_total[5m]) > 0.01 * rate(tracetop_events_total[5m])
        for: 15m
        labels:
          severity: info
        annotations:
          summary: tracetop on {{ $labels.instance }} loses over 1% of its events; raise --buffer-size.

      - alert: TracetopStale
        expr: rate(tracetop_traced_seconds_total[5m]) < 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The figures of tracetop on {{ $labels.instance }} have stopped advancing.
