# At least three orchestrators and two of each agent but Deployer, on the database that crewline-database names.
namespace: crewline
resources: [../../base, network.yaml]
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 2}
  - target: {kind: HorizontalPodAutoscaler, name: orchestrator}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 3}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: orchestrator}
      spec:
        template:
          spec:
            containers:
              - name: crewline
                # libpq's default would take any certificate, or none. What the URL says goes over these.
                env:
                  - {name: PGSSLMODE, value: verify-full}
                  - {name: PGSSLROOTCERT, value: /run/secrets/database/ca.crt}
                volumeMounts:
                  - {name: database, mountPath: /run/secrets/database, readOnly: true}
            volumes:
              - name: database
                secret: {secretName: crewline-database, defaultMode: 288} # 0440
