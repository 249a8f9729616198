apiVersion: v1
kind: Service
metadata:
  name: unnamed
spec:
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
