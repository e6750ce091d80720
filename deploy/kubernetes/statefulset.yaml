apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: levada
spec:
  serviceName: levada-nodes
  replicas: 3
  # Start all pods at once, or the first would restore every task alone. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  # A new pod is ready while it still warms up for its share of the tasks, so an update pauses before it stops the next.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: levada}
  template:
    metadata:
      labels: {app.kubernetes.io/name: levada}
    spec:
      # After the preStop pause, a node waits up to 20 s for others to take its tasks, and up to 20 s for the rest to close.
      terminationGracePeriodSeconds: 60
      # The variables that Kubernetes would set for the Service levada start with LEVADA_, as those of the flags do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: levada}
      containers:
        - name: levada
          image: levada # kustomization.yaml says where it is
          args:
            - run
            - /job/pipeline.yaml
            - --brokers=kafka:9092
            - --replication=3
            - --topic-setting=min.insync.replicas=2
            - --state-dir=/state
            - --standbys=1
            - --memory=256MiB
            - --gossip=0.0.0.0:7946
            - --advertise=$(POD_IP)
            - --secret-file=/secrets/secret
            - --http=0.0.0.0:8080
            - --token-file=/secrets/token
            - --log-format=json
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: gossip-tcp, containerPort: 7946, protocol: TCP}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
          # /healthz passes during a long restore and while Kafka is down, since a restart would help with neither.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # A hand-over can end before the Service has stopped sending queries to the pod. This needs Kubernetes 1.30.
            preStop:
              sleep: {seconds: 5}
          resources:
            # Twice --memory and 64 MiB are for the process. The rest lets the system cache the state files.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The error that ends a node then shows in kubectl describe.
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
            - {name: job, mountPath: /job, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: job
          configMap: {name: levada-job}
        - name: secrets
          secret:
            secretName: levada
            items:
              - {key: secret, path: secret}
              - {key: token, path: token}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
