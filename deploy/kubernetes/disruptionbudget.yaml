# With one standby, a task's state is on two nodes, so a drain may take only one at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: levada
spec:
  maxUnavailable: 1
  # No pod is ready while Kafka is down, which must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: levada}
