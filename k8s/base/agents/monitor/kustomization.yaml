resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: monitor}, includeSelectors: true}]
components: [../../../components/autoscaler]
transformers: [../../../templates/named]
