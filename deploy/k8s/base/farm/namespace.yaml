apiVersion: v1
kind: Namespace
metadata:
  name: reelfarm
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# An identity for the store. reelfarm never calls Kubernetes' API.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reelfarm
automountServiceAccountToken: false
