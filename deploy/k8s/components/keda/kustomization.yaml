# Needs KEDA, and the monitoring component, whose metrics it reads.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaling.yaml

patches:
  - path: every-pool.yaml
    target: {kind: ScaledObject}
  - path: every-executor.yaml
    target: {kind: Deployment, labelSelector: pool}
