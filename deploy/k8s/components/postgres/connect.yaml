# A patch. The operator makes both secrets.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-pod}
spec:
  template:
    spec:
      containers:
        - name: duetime
          env:
            - name: DUETIME_POSTGRES_URI
              valueFrom:
                secretKeyRef: {name: duetime-postgres-app, key: uri}
            - name: DUETIME_DATABASE_URL
              value: $(DUETIME_POSTGRES_URI)?sslmode=verify-full&sslrootcert=/etc/duetime/postgres/ca.crt
              valueFrom: null
          volumeMounts:
            - {name: postgres-ca, mountPath: /etc/duetime/postgres, readOnly: true}
      volumes:
        - name: postgres-ca
          secret:
            secretName: duetime-postgres-ca
            items: [{key: ca.crt, path: ca.crt}] # The secret also holds the authority's key.
