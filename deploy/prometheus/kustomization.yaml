# Hands the rules to deploy/k8s/components/monitoring, which may not read a file outside its own folder.
configMapGenerator:
  - name: duetime-alerts
    files: [alerts.yml]
