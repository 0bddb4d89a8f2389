apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: duetime-postgres
spec:
  podSelector:
    matchLabels: {cnpg.io/cluster: duetime-postgres}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: duetime}
      ports: [{port: 5432}]
    - from:
        - podSelector:
            matchLabels: {cnpg.io/cluster: duetime-postgres}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: cnpg-system}
      ports: [{port: 5432}, {port: 8000}]
    - from:
        - namespaceSelector:
            matchLabels: {duetime/monitoring: "true"}
      ports: [{port: 9187}]
