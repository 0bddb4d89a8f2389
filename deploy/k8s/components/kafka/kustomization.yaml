# Needs a Strimzi that serves kafka.strimzi.io/v1, watches this namespace, and runs with
# STRIMZI_POD_SECURITY_PROVIDER_CLASS=restricted.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - cluster.yaml

configMapGenerator:
  - name: duetime-settings
    behavior: merge
    literals:
      - DUETIME_KAFKA_PARTITIONS=24 # As many as a pool may have executors.

# The migration needs no Kafka, and should not wait for its secrets.
patches:
  - path: connect.yaml
    target: {kind: Deployment}
