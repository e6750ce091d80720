# Who may connect to a node. What a node connects to, such as Kafka, is not restricted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: levada
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: levada}
  policyTypes: [Ingress]
  ingress:
    # The other nodes.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: levada}
      ports:
        - {port: 7946, protocol: TCP}
        - {port: 7946, protocol: UDP}
    # Your programs in this namespace, and Prometheus. They need the token too.
    - from:
        - podSelector:
            matchLabels: {levada-client: "true"}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {port: 8080, protocol: TCP}
