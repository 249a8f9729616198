apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: deployer-home
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
