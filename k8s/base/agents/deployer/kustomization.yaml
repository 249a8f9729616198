# Deployer keeps each project's last artifact and its turns on disk, so there is one of it, with no autoscaler.
resources: [../../../templates/agent, disk.yaml]
labels: [{pairs: {app.kubernetes.io/name: deployer}, includeSelectors: true}]
components: [../../../components/index]
transformers: [../../../templates/named]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: unnamed}
      spec:
        replicas: 1
        strategy: {type: Recreate, rollingUpdate: null}
        template:
          spec:
            volumes:
              - {name: home, emptyDir: null, persistentVolumeClaim: {claimName: deployer-home}}
