# Prometheus for `crewline up --metrics-port 9464`, whose one page has the agents' metrics too.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: crewline
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9464"]
        labels: {service: orchestrator}
