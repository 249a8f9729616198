resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: designer}, includeSelectors: true}]
components: [../../../components/autoscaler, ../../../components/model]
transformers: [../../../templates/named]
