apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: unnamed
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: unnamed}
  minReplicas: 1
  maxReplicas: 6
  metrics:
    # An amount, not a share of the request: a process that only starts up would pass a share of so little.
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 600m}
  behavior:
    # A replica that leaves takes its cache along, and its long attempts start again elsewhere.
    scaleDown: {stabilizationWindowSeconds: 900}
