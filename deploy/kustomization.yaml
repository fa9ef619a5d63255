apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes.yaml
# The Secret is made from a file that is never committed: peerlock keygen --out deploy/secret
secretGenerator:
  - name: peerlock
    files:
      - secret
