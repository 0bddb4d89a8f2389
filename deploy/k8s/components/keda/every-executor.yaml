# A patch. Kubernetes removes an executor without asking whether it is busy. So it gets as long to drain as a
# job's default timeout: it takes no new job, finishes those that it has, and exits as soon as it is idle.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-executor}
spec:
  replicas: null # Or every `kubectl apply` would undo the scaling.
  template:
    spec:
      terminationGracePeriodSeconds: 915
      containers:
        - name: duetime
          env:
            - {name: EXECUTOR_DRAIN, value: 15m}
