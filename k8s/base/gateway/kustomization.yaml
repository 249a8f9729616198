# Browsers' sign-ins are kept in its memory, so there is one of it, with no autoscaler.
resources: [../../templates/service]
labels:
  - pairs: {app.kubernetes.io/name: gateway, app.kubernetes.io/component: gateway}
    includeSelectors: true
components: [../../components/configuration]
transformers: [../../templates/named]
patches:
  - path: deployment.yaml
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/2, value: "0.0.0.0:7422"}
      - {op: add, path: /spec/template/spec/containers/0/args/1, value: gateway}
      - {op: replace, path: /spec/template/spec/containers/0/ports/0, value: {name: https, containerPort: 7422}}
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {secretRef: {name: crewline-hooks, optional: true}}
  - target: {kind: Service}
    patch: |
      - {op: replace, path: /spec/ports/0, value: {name: https, port: 7422, targetPort: https, appProtocol: https}}
