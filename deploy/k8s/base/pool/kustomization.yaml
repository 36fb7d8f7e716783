# One pool of workers, as yet with no name and no GPU. Each folder of ../../pools gives it both.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
  - scaled-object.yaml
