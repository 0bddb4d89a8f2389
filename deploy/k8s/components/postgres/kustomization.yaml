# Needs CloudNativePG 1.28 or newer.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - cluster.yaml
  - network.yaml

patches:
  - path: connect.yaml
    target: {kind: Deployment|Job}
