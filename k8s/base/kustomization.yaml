# Every service, with no database: an overlay supplies that. The Secrets come from `crewline secrets`.
resources:
  - namespace.yaml
  - network.yaml
  - orchestrator
  - gateway
  - agents/deployer
  - agents/designer
  - agents/developer
  - agents/documenter
  - agents/monitor
  - agents/optimizer
  - agents/projector
  - agents/recovery
  - agents/reviewer
  - agents/security
  - agents/tester
configMapGenerator:
  - name: crewline-agents
    files: [crewline.toml]
  - name: crewline-settings
    literals:
      - CREWLINE_TLS_CERT=/run/secrets/crewline/tls.crt
      - CREWLINE_TLS_KEY=/run/secrets/crewline/tls.key
      - CREWLINE_TLS_CA=/run/secrets/crewline/ca.crt
      - CREWLINE_TLS_CLIENT_CA=/run/secrets/crewline/ca.crt
