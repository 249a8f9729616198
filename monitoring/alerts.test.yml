# Each alert fires, and stays quiet on what only looks like its fault. Samples are a minute apart.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a target or a started agent stays down; a restart is quiet
    interval: 1m
    input_series:
      - series: up{job="crewline", service="tester", instance="t1"}
        values: 1 1 0x10
      - series: up{job="crewline", service="tester", instance="t2"}
        values: 1x3 0 1x10
      - series: up{job="other", service="shop", instance="s1"}
        values: 0x12
      - series: crewline_process_up{job="crewline", service="greeter", instance="o1"}
        values: 1 1 0x10
    alert_rule_test:
      - {eval_time: 3m, alertname: CrewlineServiceDown, exp_alerts: []}
      - eval_time: 5m
        alertname: CrewlineServiceDown
        exp_alerts:
          - exp_labels: {severity: critical, job: crewline, service: tester, instance: t1}
            exp_annotations:
              summary: tester does not answer scrapes at t1
              description: Read its log and restart it. A local stack starts a dead agent again at its next call.
          - exp_labels: {severity: critical, job: crewline, service: greeter, instance: o1}
            exp_annotations:
              summary: greeter does not answer scrapes at o1
              description: Read its log and restart it. A local stack starts a dead agent again at its next call.

  - name: the last replica leaves discovery; scaling down is quiet
    interval: 1m
    input_series:
      - series: up{job="crewline", service="orchestrator", instance="o1"}
        values: 1x400
      - series: up{job="crewline", service="orchestrator", instance="o2"}
        values: 1x3 stale
      - series: up{job="crewline", service="tester", instance="t1"}
        values: 1x3 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: CrewlineServiceGone, exp_alerts: []}
      - eval_time: 7m
        alertname: CrewlineServiceGone
        exp_alerts:
          - exp_labels: {severity: critical, service: tester}
            exp_annotations:
              summary: tester has no replica
              description: Find why it stopped, and start it. For an agent removed on purpose, this ends after 6 hours.
      - {eval_time: 370m, alertname: CrewlineServiceGone, exp_alerts: []}

  - name: the orchestrator never came up
    interval: 1m
    input_series:
      - series: up{job="crewline", service="tester", instance="t1"}
        values: 1x10
    alert_rule_test:
      - eval_time: 3m
        alertname: CrewlineServiceGone
        exp_alerts:
          - exp_labels: {severity: critical, service: orchestrator}
            exp_annotations:
              summary: orchestrator has no replica
              description: Find why it stopped, and start it. For an agent removed on purpose, this ends after 6 hours.

  - name: a server's own faults count; refusals do not
    interval: 1m
    input_series:
      - series: crewline_rpc_calls_total{service="orchestrator", code="OK"}
        values: 0+90x30
      - series: crewline_rpc_calls_total{service="orchestrator", code="INTERNAL"}
        values: 0+10x30
      - series: crewline_rpc_calls_total{service="tester", code="OK"}
        values: 0+49x30
      - series: crewline_rpc_calls_total{service="tester", code="INVALID_ARGUMENT"}
        values: 0+50x30
      - series: crewline_rpc_calls_total{service="tester", code="INTERNAL"}
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: CrewlineApiErrors, exp_alerts: []}
      - eval_time: 20m
        alertname: CrewlineApiErrors
        exp_alerts:
          - exp_labels: {severity: critical, service: orchestrator}
            exp_annotations:
              summary: orchestrator fails 10% of its calls
              description: These are the server's faults, not refusals of bad input. Its log has the cause.

  - name: the gateway refuses requests for half an hour, and then fails some
    interval: 1m
    input_series:
      - series: crewline_http_requests_total{status="401"}
        values: 0+90x60
      - series: crewline_http_requests_total{status="503"}
        values: 0x30 10+10x29
    alert_rule_test:
      - {eval_time: 30m, alertname: CrewlineGatewayErrors, exp_alerts: []}
      - eval_time: 50m
        alertname: CrewlineGatewayErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The gateway fails 10% of its requests
              description: With the status 503, it cannot reach the orchestrator. For 500, its log has the cause.

  - name: the database keeps failing; one failure is quiet
    interval: 1m
    input_series:
      - series: crewline_database_failures_total{instance="o1"}
        values: 0 0 1x10 2+5x10
      - series: crewline_database_failures_total{instance="o2"}
        values: 0x25
    alert_rule_test:
      - {eval_time: 3m, alertname: CrewlineDatabaseFailing, exp_alerts: []}
      - {eval_time: 5m, alertname: CrewlineDatabaseFailing, exp_alerts: []}
      - eval_time: 18m
        alertname: CrewlineDatabaseFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The orchestrator cannot use its database
              description: Check the database's health, disk and connection limit. Runs stall until it is back.

  - name: a takeover by an old replica, then by a new one, is told for 15 minutes
    interval: 1m
    input_series:
      - series: crewline_runs_taken_over_total{instance="o1"}
        values: 0x20 3x60
      - series: crewline_runs_taken_over_total{instance="o2"}
        values: _x50 2x30
    alert_rule_test:
      - {eval_time: 20m, alertname: CrewlineRunsTakenOver, exp_alerts: []}
      - eval_time: 22m
        alertname: CrewlineRunsTakenOver
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Runs were taken over from another orchestrator replica
              description: The runs go on. Unless you stopped a replica, look for a memory kill or a lost node.
      - {eval_time: 45m, alertname: CrewlineRunsTakenOver, exp_alerts: []}
      - eval_time: 52m
        alertname: CrewlineRunsTakenOver
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Runs were taken over from another orchestrator replica
              description: The runs go on. Unless you stopped a replica, look for a memory kill or a lost node.
      - {eval_time: 70m, alertname: CrewlineRunsTakenOver, exp_alerts: []}

  - name: replicas that cannot reach an agent make one alert; a short loss is quiet
    interval: 1m
    input_series:
      - series: crewline_agent_failed{agent="tester", instance="o1"}
        values: 0 1x10
      - series: crewline_agent_failed{agent="tester", instance="o2"}
        values: 0 1x10
      - series: crewline_agent_failed{agent="tester", instance="o3"}
        values: 0x11
      - series: crewline_agent_failed{agent="designer", instance="o1"}
        values: 0x3 1 1 0x5
    alert_rule_test:
      - {eval_time: 2m, alertname: CrewlineAgentFailed, exp_alerts: []}
      - eval_time: 5m
        alertname: CrewlineAgentFailed
        exp_alerts:
          - exp_labels: {severity: critical, agent: tester}
            exp_annotations:
              summary: The orchestrator cannot reach tester
              description: "`crewline agents list` gives the cause. The alert ends at the next attempt that reaches the agent."

  - name: many attempts fail; a small share, a small number and held attempts are quiet
    interval: 1m
    input_series:
      - series: crewline_agent_attempts_total{agent="tester", outcome="failed"}
        values: 0+2x30
      - series: crewline_agent_attempts_total{agent="tester", outcome="completed"}
        values: 0+2x30
      - series: crewline_agent_attempts_total{agent="tester", outcome="held"}
        values: 0+20x30
      - series: crewline_agent_attempts_total{agent="designer", outcome="failed"}
        values: 0+2x30
      - series: crewline_agent_attempts_total{agent="designer", outcome="completed"}
        values: 0+20x30
      - series: crewline_agent_attempts_total{agent="monitor", outcome="failed"}
        values: 0x10 2x20
    alert_rule_test:
      - {eval_time: 5m, alertname: CrewlineAgentErrors, exp_alerts: []}
      - eval_time: 20m
        alertname: CrewlineAgentErrors
        exp_alerts:
          - exp_labels: {severity: warning, agent: tester}
            exp_annotations:
              summary: tester fails 50% of its attempts
              description: Find the error code on the agent's dashboard, and an example with `crewline runs show RUN`.

  - name: a skill slows down; one that is always slow, still quick or seldom called is quiet
    interval: 1m
    input_series:
      - series: crewline_agent_response_seconds_sum{agent="tester", skill="test"}
        values: 0+10x120 1240+40x40
      - series: crewline_agent_response_seconds_count{agent="tester", skill="test"}
        values: 0+1x161
      - series: crewline_agent_response_seconds_sum{agent="deployer", skill="deploy"}
        values: 0+200x161
      - series: crewline_agent_response_seconds_count{agent="deployer", skill="deploy"}
        values: 0+1x161
      - series: crewline_agent_response_seconds_sum{agent="monitor", skill="health-check"}
        values: 0+0.01x120 1.7+0.5x40
      - series: crewline_agent_response_seconds_count{agent="monitor", skill="health-check"}
        values: 0+1x161
      - series: crewline_agent_response_seconds_sum{agent="designer", skill="design"}
        values: 0+10x120 1200x15 2200x25
      - series: crewline_agent_response_seconds_count{agent="designer", skill="design"}
        values: 0+1x120 120x15 121x25
    alert_rule_test:
      - {eval_time: 120m, alertname: CrewlineSlowResponses, exp_alerts: []}
      - eval_time: 150m
        alertname: CrewlineSlowResponses
        exp_alerts:
          - exp_labels: {severity: warning, agent: tester, skill: test}
            exp_annotations:
              summary: tester/test takes 40s, over 3 times its usual
              description: Open a slow run's trace to see where the time goes. If the agent is short of CPU, add a replica.

  - name: steps wait long; many short waits and an idle agent are quiet
    interval: 1m
    input_series:
      - series: crewline_queue_wait_seconds_sum{agent="tester"}
        values: 0+240x30
      - series: crewline_queue_wait_seconds_count{agent="tester"}
        values: 0+2x30
      - series: crewline_queue_wait_seconds_sum{agent="designer"}
        values: 0+500x30
      - series: crewline_queue_wait_seconds_count{agent="designer"}
        values: 0+100x30
      - series: crewline_queue_wait_seconds_sum{agent="monitor"}
        values: 0x30
      - series: crewline_queue_wait_seconds_count{agent="monitor"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: CrewlineQueueWait, exp_alerts: []}
      - eval_time: 20m
        alertname: CrewlineQueueWait
        exp_alerts:
          - exp_labels: {severity: warning, agent: tester}
            exp_annotations:
              summary: Steps wait 2m 0s for tester
              description: Raise the agent's `concurrency` in crewline.toml, and add replicas to carry it.

  - name: a queue stands still; a long one that moves and an empty one are quiet
    interval: 1m
    input_series:
      - series: crewline_queue_depth{agent="tester"}
        values: 4x30
      - series: crewline_queue_wait_seconds_count{agent="tester"}
        values: 9x30
      - series: crewline_queue_depth{agent="designer"}
        values: 50x30
      - series: crewline_queue_wait_seconds_count{agent="designer"}
        values: 0+1x30
      - series: crewline_queue_depth{agent="monitor"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 14m, alertname: CrewlineQueueStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: CrewlineQueueStalled
        exp_alerts:
          - exp_labels: {severity: warning, agent: tester}
            exp_annotations:
              summary: No step is leaving the queue of tester
              description: Long attempts hold every place. Find them with `crewline runs list`, and cancel any that are stuck.

  - name: runs fail across replicas; a small share is quiet, and cancelled runs do not count
    interval: 1m
    input_series:
      - series: crewline_runs_ended_total{state="FAILED", instance="o1"}
        values: 0+1x100
      - series: crewline_runs_ended_total{state="COMPLETED", instance="o2"}
        values: 0+20x40 801+1x60
      - series: crewline_runs_ended_total{state="CANCELLED", instance="o1"}
        values: 0+9x100
    alert_rule_test:
      - {eval_time: 40m, alertname: CrewlineRunsFailing, exp_alerts: []}
      - eval_time: 90m
        alertname: CrewlineRunsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 50% of runs fail
              description: Read one with `crewline runs show RUN`. Once the cause is mended, `crewline runs retry RUN`.

  - name: one failed run on a quiet day
    interval: 1m
    input_series:
      - series: crewline_runs_ended_total{state="FAILED", instance="o1"}
        values: 0x30 1x30
    alert_rule_test:
      - {eval_time: 45m, alertname: CrewlineRunsFailing, exp_alerts: []}

  - name: approvals wait through a restart, and replicas do not add up
    interval: 1m
    input_series:
      - series: crewline_approvals_waiting{instance="o1"}
        values: 2x100 stale _ 2x150 0x20
      - series: crewline_approvals_waiting{instance="o2"}
        values: 2x100 stale _ 2x150 0x20
    alert_rule_test:
      - {eval_time: 3h, alertname: CrewlineApprovalsWaiting, exp_alerts: []}
      - eval_time: 245m
        alertname: CrewlineApprovalsWaiting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Approvals have been waiting for 4 hours, 2 now
              description: Run `crewline runs list --state PAUSED`, then `crewline runs approve` or `reject` for each.
      - {eval_time: 265m, alertname: CrewlineApprovalsWaiting, exp_alerts: []}

  - name: agents and replicas together pass an hour's limit; a large total alone is quiet
    interval: 1m
    input_series:
      - series: crewline_tokens_total{agent="developer", instance="o1"}
        values: 5000000+100x70 5017000+10000x70
      - series: crewline_tokens_total{agent="designer", instance="o2"}
        values: 0x70 10000+10000x70
    alert_rule_test:
      - {eval_time: 70m, alertname: CrewlineTokenBurn, exp_alerts: []}
      - eval_time: 140m
        alertname: CrewlineTokenBurn
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Runs used 1.2M tokens in an hour
              description: Find the agent on the dashboard of runs and tokens. Cap each run with CREWLINE_TOKEN_BUDGET.
