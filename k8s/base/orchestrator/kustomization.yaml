resources: [../../templates/service]
labels:
  - pairs: {app.kubernetes.io/name: orchestrator, app.kubernetes.io/component: orchestrator}
    includeSelectors: true
components: [../../components/autoscaler, ../../components/configuration]
transformers: [../../templates/named]
patches:
  - path: deployment.yaml
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/1, value: orchestrator}
