# Nothing passes but what the other policies open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# The cluster's DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Clients call the orchestrator from namespaces with this label, as does the gateway. It calls the agents.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orchestrator
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: orchestrator}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {crewline/client: "true"}}
        - podSelector: {matchLabels: {app.kubernetes.io/component: gateway}}
      ports: [{port: 7420}]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: agent}}}]
      ports: [{port: 7420}]
---
# The gateway is reached from the same namespaces, such as an ingress controller's, and calls the orchestrator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: gateway}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {crewline/client: "true"}}}]
      ports: [{port: 7422}]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: orchestrator}}}]
      ports: [{port: 7420}]
---
# An agent's nested calls travel on the orchestrator's stream, so it opens no connection to another service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: agent}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/component: orchestrator}}}]
      ports: [{port: 7420}]
---
# Prometheus and the OTLP collector, in namespaces with this label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: telemetry
spec:
  podSelector: {matchLabels: {app.kubernetes.io/part-of: crewline}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {crewline/telemetry: "true"}}}]
      ports: [{port: 9464}]
  egress:
    - to: [{namespaceSelector: {matchLabels: {crewline/telemetry: "true"}}}]
      ports: [{port: 4317}]
---
# The package index. A policy cannot name a host, so this is HTTPS to any public address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: index
spec:
  podSelector: {matchLabels: {crewline/index: "true"}}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
      ports: [{port: 443}]
---
# The model's provider, likewise.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: model
spec:
  podSelector: {matchLabels: {crewline/model: "true"}}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
      ports: [{port: 443}]
