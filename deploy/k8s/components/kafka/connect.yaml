# A patch. Strimzi makes the Service and both secrets.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-service}
spec:
  template:
    spec:
      containers:
        - name: duetime
          env:
            - {name: DUETIME_KAFKA_BOOTSTRAP_SERVERS, value: "duetime-kafka-bootstrap:9093"}
            - {name: DUETIME_KAFKA_SECURITY_PROTOCOL, value: SASL_SSL}
            - {name: DUETIME_KAFKA_CA_FILE, value: /etc/duetime/kafka/ca.crt}
            - {name: DUETIME_KAFKA_USERNAME, value: duetime}
            - name: DUETIME_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: duetime, key: password}
          volumeMounts:
            - {name: kafka-ca, mountPath: /etc/duetime/kafka, readOnly: true}
      volumes:
        - name: kafka-ca
          secret:
            secretName: duetime-cluster-ca-cert
            items: [{key: ca.crt, path: ca.crt}]
