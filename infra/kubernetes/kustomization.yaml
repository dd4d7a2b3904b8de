# Each role is process/ under a name of its own. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ingress, decider, projector, worker, service.yaml]
images:
  - { name: tollgate, newName: registry.example.com/tollgate, newTag: 0.2.0 }
configMapGenerator:
  - { name: tollgate, files: [tollgate.yaml] }
