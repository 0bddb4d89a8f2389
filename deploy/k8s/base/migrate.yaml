# Until it has run, new pods exit and are started again, and the old ones stay.
apiVersion: batch/v1
kind: Job
metadata:
  name: duetime-migrate
spec:
  # A Job cannot be edited, so it makes way for the next release's.
  ttlSecondsAfterFinished: 60
  backoffLimit: 20 # The database may be starting too.
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: duetime
          args: [migrate]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
