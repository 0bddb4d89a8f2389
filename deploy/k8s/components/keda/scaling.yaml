# Each trigger asks for its query's value divided by its threshold, and the largest wins. `busy` keeps the
# executors that running jobs fill, even when nothing waits. If it has no data it fails, and the pool does not shrink.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: duetime-executor-urgent
spec:
  scaleTargetRef: {name: duetime-executor-urgent}
  triggers:
    - name: busy
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "0.7"
        query: |
          sum(duetime_jobs_running{namespace="duetime", pool="urgent"} / duetime_executor_slots)
    - name: lag
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "1000"
        query: |
          sum(max by (queue, urgency) (duetime_kafka_lag_records{namespace="duetime", queue="default", urgency="high"}))
          or vector(0)
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: duetime-executor-rest
spec:
  scaleTargetRef: {name: duetime-executor-rest}
  triggers:
    - name: busy
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "0.7"
        query: |
          sum(duetime_jobs_running{namespace="duetime", pool="rest"} / duetime_executor_slots)
    - name: lag
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "1000"
        query: |
          sum(max by (queue, urgency) (duetime_kafka_lag_records{namespace="duetime", queue="default", urgency!="high"}))
          or vector(0)
    # These two know no urgency, so only this pool follows them. `due` is the lag when there is no Kafka.
    - name: due
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "1000"
        query: |
          sum(
            max by (queue) (duetime_jobs_due{namespace="duetime", queue="default"})
            unless max by (queue) (duetime_queue_paused{namespace="duetime"}) == 1
          ) or vector(0)
    - name: upcoming
      type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        ignoreNullValues: "false"
        threshold: "6000"
        query: |
          sum(
            max by (queue) (duetime_jobs_upcoming{namespace="duetime", queue="default"})
            unless max by (queue) (duetime_queue_paused{namespace="duetime"}) == 1
          ) or vector(0)
