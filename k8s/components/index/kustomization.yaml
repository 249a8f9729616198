# For an agent that installs projects: a way to the package index, its settings, and room to work.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs: {crewline/index: "true"}
    includeTemplates: true
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {secretRef: {name: crewline-index, optional: true}}
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 2Gi}
          limits: {memory: 4Gi, ephemeral-storage: 16Gi}
