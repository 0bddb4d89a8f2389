apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - migrate.yaml
  - api.yaml
  - dispatcher.yaml
  - executor-urgent.yaml
  - executor-rest.yaml
  - network.yaml

labels:
  - pairs: {app.kubernetes.io/name: duetime}
    includeTemplates: true

# Any setting of docs/settings.md can be merged in. The name gets a hash, so a change restarts the pods.
configMapGenerator:
  - name: duetime-settings
    literals:
      - EXECUTOR_APP= # Your MODULE:APP. Empty: only the built-in job types.

patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
  - path: every-service.yaml
    target: {kind: Deployment}
  - path: every-executor.yaml
    target: {kind: Deployment, labelSelector: pool}
