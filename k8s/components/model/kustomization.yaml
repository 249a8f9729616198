# For an agent that uses a model: a way to the provider, and its settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs: {crewline/model: "true"}
    includeTemplates: true
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {secretRef: {name: crewline-model, optional: true}}
