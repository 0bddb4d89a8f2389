# A patch. The kustomization chooses its targets, so the kind and name here play no part.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-pod}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Service links would add variables such as DUETIME_API_PORT, among Duetime's own settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: duetime
          image: duetime:0.1.0
          envFrom:
            - configMapRef: {name: duetime-settings}
          env:
            - name: DUETIME_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: duetime-database, key: url}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
