# One replica of each service, and PostgreSQL in the cluster.
namespace: crewline
resources: [../../base]
components: [../../components/postgres]
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: any}
