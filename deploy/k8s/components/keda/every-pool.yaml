# A patch.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: every-pool}
spec:
  minReplicaCount: 2
  maxReplicaCount: 24
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          # In few steps, as each one makes the pool's consumers rebalance.
          policies:
            - {type: Percent, value: 25, periodSeconds: 120}
