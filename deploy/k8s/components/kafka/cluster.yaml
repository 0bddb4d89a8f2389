apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: duetime
spec:
  kafka:
    listeners:
      - name: tls
        type: internal
        port: 9093
        tls: true
        authentication: {type: scram-sha-512}
        networkPolicyPeers:
          - podSelector:
              matchLabels: {app.kubernetes.io/name: duetime}
    config:
      # Duetime makes its own topics, with the partitions and the retention that it needs.
      auto.create.topics.enable: false
      default.replication.factor: 3
      offsets.topic.replication.factor: 3
      min.insync.replicas: 2
  entityOperator:
    userOperator: {}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: nodes
  labels: {strimzi.io/cluster: duetime}
spec:
  replicas: 3
  roles: [controller, broker]
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}
  storage:
    type: jbod
    volumes:
      - {id: 0, type: persistent-claim, size: 20Gi, kraftMetadata: shared}
  template:
    pod:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {strimzi.io/cluster: duetime, strimzi.io/pool-name: nodes}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: duetime
  labels: {strimzi.io/cluster: duetime}
spec:
  authentication: {type: scram-sha-512}
