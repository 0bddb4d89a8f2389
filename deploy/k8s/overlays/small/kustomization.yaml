# Two of each service, on a Postgres of your own and no Kafka. The secret `duetime-database` holds its `url`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: duetime

resources:
  - ../../base

patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 128Mi}}
