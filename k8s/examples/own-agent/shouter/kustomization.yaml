resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: shouter}, includeSelectors: true}]
components: [../../../components/autoscaler]
transformers: [../../../templates/named]
configMapGenerator: [{name: shouter, files: [shouter.py]}]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--module=/opt/agent/shouter.py:agent"}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: code, mountPath: /opt/agent}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: code, configMap: {name: shouter}}}
