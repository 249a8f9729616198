# Prometheus for docker-compose.yml. To watch a local stack, use prometheus.local.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

# Beside this file, so /etc/prometheus/alerts.yml in the container.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: crewline
    # An orchestrator also serves the metrics of the agents that it starts, each under its own `service`.
    honor_labels: true
    # A service's name has an address for each replica, and each becomes a target. Add your own agents here.
    dns_sd_configs:
      - type: A
        port: 9464
        refresh_interval: 15s
        names:
          - orchestrator
          - gateway
          - deployer
          - designer
          - developer
          - documenter
          - monitor
          - optimizer
          - projector
          - recovery
          - reviewer
          - security
          - tester
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
