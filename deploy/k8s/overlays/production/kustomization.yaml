# Postgres and Kafka on three nodes each, monitoring, and executors that scale with the work.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: duetime

resources:
  - ../../base

components:
  - ../../components/postgres
  - ../../components/kafka
  - ../../components/monitoring
  - ../../components/keda

replicas:
  - {name: duetime-api, count: 3}
  - {name: duetime-dispatcher, count: 3}
