# One job on three nodes, in a namespace of its own. docs/guides/cluster.md has the steps.
# These manifests are tested without Kubernetes, and have not run on a real cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - disruptionbudget.yaml
  - networkpolicy.yaml
images:
  - name: levada
    newName: registry.example.com/levada
    newTag: v1.2.3
# A node reads its job only as it starts. The ConfigMap's name ends in a hash of the file, so a change rolls the pods.
configMapGenerator:
  - name: levada-job
    files: [pipeline.yaml]
