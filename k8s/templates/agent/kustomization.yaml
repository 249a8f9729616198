# One agent. Give it the label app.kubernetes.io/name, and the transformer ../named.
resources: [../service]
labels:
  - pairs: {app.kubernetes.io/component: agent}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/1, value: agent}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: unnamed}
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{name: CREWLINE_AGENT_TOKEN_FILE, value: /run/secrets/crewline/token}]
  # Headless, so that the orchestrator sees every replica and spreads its calls over them.
  - target: {kind: Service}
    patch: |
      - {op: add, path: /spec/clusterIP, value: None}
