apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reelfarm
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: reelfarm
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - {port: http}
  egress:
    - ports: # DNS
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - ports: # Kafka
        - {port: 9092, endPort: 9098}
    - ports: # Redis
        - {port: 6379, endPort: 6380}
    - ports: # S3 and its token service
        - {port: 443}
        - {port: 9000}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reelfarm-api
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: reelfarm
      app.kubernetes.io/component: scheduler
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              reelfarm/client: "true"
      ports:
        - {port: http}
