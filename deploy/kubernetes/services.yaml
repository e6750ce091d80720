# Queries and the web page. Any ready node answers for the whole job.
apiVersion: v1
kind: Service
metadata:
  name: levada
spec:
  selector: {app.kubernetes.io/name: levada}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# The address of every node, for Prometheus, which must also see those that are not ready.
# The nodes do not use it: they find each other through Kafka.
apiVersion: v1
kind: Service
metadata:
  name: levada-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: levada}
  ports:
    - {name: http, port: 8080, targetPort: http}
