# For deploy/k8s/components/monitoring. Grafana's sidecar loads the ConfigMaps that have this label.
configMapGenerator:
  - name: duetime-dashboard
    files: [duetime.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
