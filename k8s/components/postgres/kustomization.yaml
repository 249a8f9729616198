# One PostgreSQL in the cluster, with no standby and no backups.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [postgres.yaml, network.yaml]
configMapGenerator:
  - name: postgres
    files: [pg_hba.conf]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: orchestrator}
      spec:
        template:
          spec:
            containers:
              - name: crewline
                env:
                  - name: CREWLINE_DATABASE_URL
                    value: postgresql://crewline@postgres/crewline?sslmode=verify-full&sslrootcert=/run/secrets/crewline/ca.crt
                    valueFrom: null
                  - {name: PGSERVICEFILE, value: /run/secrets/crewline/pg_service.conf}
                  - {name: PGSERVICE, value: crewline}
