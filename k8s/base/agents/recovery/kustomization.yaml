resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: recovery}, includeSelectors: true}]
components: [../../../components/autoscaler, ../../../components/index]
transformers: [../../../templates/named]
