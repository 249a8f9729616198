apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: unnamed
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/part-of: crewline}}
