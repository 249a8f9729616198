resources: [../../../templates/agent]
labels: [{pairs: {app.kubernetes.io/name: tester}, includeSelectors: true}]
components: [../../../components/autoscaler, ../../../components/index]
transformers: [../../../templates/named]
