apiVersion: builtin
kind: PatchTransformer
metadata: {name: 1-add-groups}
target: {kind: PrometheusRule, name: duetime}
patch: |
  kind: PrometheusRule
  metadata: {name: duetime}
  # ALERTS
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: 2-move-groups}
target: {kind: PrometheusRule, name: duetime}
patch: |
  - {op: move, from: /groups, path: /spec/groups}
