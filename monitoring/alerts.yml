# After a change, run `promtool test rules alerts.test.yml`.
groups:
  - name: crewline-services
    rules:
      - alert: CrewlineServiceDown
        expr: up{job="crewline"} == 0 or crewline_process_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} does not answer scrapes at {{ $labels.instance }}"
          description: Read its log and restart it. A local stack starts a dead agent again at its next call.

      # Discovery drops a stopped container or pod, which then has no `up` to be 0.
      - alert: CrewlineServiceGone
        expr: |
          group by (service) (last_over_time(up{job="crewline"}[6h]) or absent(up{job="crewline", service="orchestrator"}))
          unless on (service) up{job="crewline"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has no replica"
          description: Find why it stopped, and start it. For an agent removed on purpose, this ends after 6 hours.

      - alert: CrewlineApiErrors
        expr: |
          sum by (service) (rate(crewline_rpc_calls_total{code=~"INTERNAL|UNAVAILABLE|UNKNOWN"}[5m]))
          / sum by (service) (rate(crewline_rpc_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its calls"
          description: These are the server's faults, not refusals of bad input. Its log has the cause.

      - alert: CrewlineGatewayErrors
        expr: |
          sum(rate(crewline_http_requests_total{status=~"5.."}[5m]))
          / sum(rate(crewline_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The gateway fails {{ $value | humanizePercentage }} of its requests
          description: With the status 503, it cannot reach the orchestrator. For 500, its log has the cause.

      - alert: CrewlineDatabaseFailing
        expr: sum(increase(crewline_database_failures_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The orchestrator cannot use its database
          description: Check the database's health, disk and connection limit. Runs stall until it is back.

      # A new replica may take runs over before its first scrape, which `increase` would miss.
      - alert: CrewlineRunsTakenOver
        expr: |
          sum(
            (crewline_runs_taken_over_total unless last_over_time(crewline_runs_taken_over_total[1h] offset 15m))
            or increase(crewline_runs_taken_over_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Runs were taken over from another orchestrator replica
          description: The runs go on. Unless you stopped a replica, look for a memory kill or a lost node.

  - name: crewline-agents
    rules:
      - alert: CrewlineAgentFailed
        expr: max by (agent) (crewline_agent_failed) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The orchestrator cannot reach {{ $labels.agent }}
          description: "`crewline agents list` gives the cause. The alert ends at the next attempt that reaches the agent."

      - alert: CrewlineAgentErrors
        expr: |
          sum by (agent) (increase(crewline_agent_attempts_total{outcome="failed"}[15m]))
          / sum by (agent) (increase(crewline_agent_attempts_total{outcome=~"completed|failed"}[15m])) > 0.25
          and sum by (agent) (increase(crewline_agent_attempts_total{outcome="failed"}[15m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} fails {{ $value | humanizePercentage }} of its attempts"
          description: Find the error code on the agent's dashboard, and an example with `crewline runs show RUN`.

      # Skills take from milliseconds to minutes, so each is held to its own mean of the day before.
      - alert: CrewlineSlowResponses
        expr: |
          (
            sum by (agent, skill) (increase(crewline_agent_response_seconds_sum[15m]))
            / (sum by (agent, skill) (increase(crewline_agent_response_seconds_count[15m])) >= 5)
          ) > 1 > 3 * (
            sum by (agent, skill) (increase(crewline_agent_response_seconds_sum[1d] offset 1h))
            / sum by (agent, skill) (increase(crewline_agent_response_seconds_count[1d] offset 1h))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }}/{{ $labels.skill }} takes {{ $value | humanizeDuration }}, over 3 times its usual"
          description: Open a slow run's trace to see where the time goes. If the agent is short of CPU, add a replica.

      - alert: CrewlineQueueWait
        expr: |
          sum by (agent) (rate(crewline_queue_wait_seconds_sum[10m]))
          / sum by (agent) (rate(crewline_queue_wait_seconds_count[10m])) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Steps wait {{ $value | humanizeDuration }} for {{ $labels.agent }}
          description: Raise the agent's `concurrency` in crewline.toml, and add replicas to carry it.

      # A wait is measured when it ends, so a queue that does not move shows none.
      - alert: CrewlineQueueStalled
        expr: |
          sum by (agent) (crewline_queue_depth) > 0
          unless sum by (agent) (increase(crewline_queue_wait_seconds_count[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No step is leaving the queue of {{ $labels.agent }}
          description: Long attempts hold every place. Find them with `crewline runs list`, and cancel any that are stuck.

  - name: crewline-runs
    rules:
      - alert: CrewlineRunsFailing
        expr: |
          sum(increase(crewline_runs_ended_total{state="FAILED"}[30m]))
          / sum(increase(crewline_runs_ended_total{state=~"COMPLETED|FAILED"}[30m])) > 0.25
          and sum(increase(crewline_runs_ended_total{state="FAILED"}[30m])) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs fail"
          description: Read one with `crewline runs show RUN`. Once the cause is mended, `crewline runs retry RUN`.

      # Every replica reads the same count from the database. The window bridges a restart.
      - alert: CrewlineApprovalsWaiting
        expr: max(max_over_time(crewline_approvals_waiting[5m])) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Approvals have been waiting for 4 hours, {{ $value }} now
          description: Run `crewline runs list --state PAUSED`, then `crewline runs approve` or `reject` for each.

      - alert: CrewlineTokenBurn
        expr: sum(increase(crewline_tokens_total[1h])) > 1e6
        labels: {severity: warning}
        annotations:
          summary: Runs used {{ $value | humanize }} tokens in an hour
          description: Find the agent on the dashboard of runs and tokens. Cap each run with CREWLINE_TOKEN_BUDGET.
