resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: developer}, includeSelectors: true}]
components: [../../../components/autoscaler, ../../../components/index, ../../../components/model]
transformers: [../../../templates/named]
