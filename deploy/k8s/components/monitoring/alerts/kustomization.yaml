# Puts deploy/prometheus/alerts.yml into the PrometheusRule. Kustomize cannot include a file, but it can build
# a patch: the file's text goes after the line `# ALERTS`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../../../prometheus
  - patches.yaml

replacements:
  - source: {kind: ConfigMap, fieldPath: "data.[alerts.yml]"}
    targets:
      - select: {name: 1-add-groups}
        fieldPaths: [patch]
        options: {delimiter: "# ALERTS\n", index: 1}

# Transformers run after replacements, when the ConfigMap has served its purpose.
transformers:
  - |
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-the-source}
    patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: duetime-alerts}, $patch: delete}"
