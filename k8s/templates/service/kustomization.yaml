# What all the services have in common. ../named puts the service's name where `unnamed` stands.
resources: [deployment.yaml, service.yaml, budget.yaml]
labels:
  - pairs: {app.kubernetes.io/part-of: crewline}
    includeSelectors: true
