# Prometheus rules for Handrail. docs/run/troubleshooting.md says what to do about each.
groups:
  - name: handrail
    rules:
      - alert: HandrailDown
        expr: up{job="handrail"} == 0
        for: 1m
        annotations:
          summary: "Handrail on {{ $labels.instance }} does not answer"
      - alert: HandrailFault
        expr: handrail_fault == 1
        for: 1m
        annotations:
          summary: "Handrail on {{ $labels.instance }}: {{ $labels.type }}"
      - alert: HandrailSweepBehind
        expr: max(handrail_sweep_lag_seconds) > 30
        for: 2m
        annotations:
          summary: "Deadlines are applied over 30 s late"
      - alert: HandrailAlert
        expr: max by (type) (handrail_alerts{type=~"process_restarted|database_outage|audit_broken"}) > 0
        annotations:
          summary: "Handrail has raised the alert {{ $labels.type }}"
