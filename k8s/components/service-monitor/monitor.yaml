apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: crewline
spec:
  selector: {matchLabels: {app.kubernetes.io/part-of: crewline}}
  # The alerts and dashboards select job="crewline", and `service`, which the Operator sets to the Service's name.
  jobLabel: app.kubernetes.io/part-of
  endpoints:
    - {port: metrics, interval: 15s}
