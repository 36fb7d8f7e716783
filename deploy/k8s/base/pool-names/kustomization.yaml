# A transformer, since it has to run after a pool's suffix and label are in place.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - replacements.yaml
