# PostgreSQL's port at any address. Add `to` to narrow it to your database's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: database
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: orchestrator}}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}]
