# Production, with an agent of your own and a ServiceMonitor.
namespace: crewline
resources: [../../overlays/production, shouter]
components: [../../components/service-monitor]
configMapGenerator:
  - name: crewline-agents
    behavior: merge
    files: [shouter.toml]
