apiVersion: apps/v1
kind: Deployment
metadata:
  name: reelfarm-scheduler
spec:
  replicas: 2 # one leads, and the other stands by
  selector:
    matchLabels:
      app.kubernetes.io/name: reelfarm
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reelfarm
        app.kubernetes.io/component: scheduler
    spec:
      serviceAccountName: reelfarm
      enableServiceLinks: false # their variables could pass for settings
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: reelfarm
              app.kubernetes.io/component: scheduler
      containers:
        - name: scheduler
          image: reelfarm
          args: [scheduler, "--listen=0.0.0.0:8080", --log-format=json]
          env:
            - name: REELFARM_API_TOKEN
              valueFrom:
                secretKeyRef: {name: reelfarm-api, key: token}
          envFrom:
            - configMapRef: {name: reelfarm}
            - secretRef: {name: reelfarm-services}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: certificates, mountPath: /etc/reelfarm/certificates, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: certificates
          secret: {secretName: reelfarm-certificates, optional: true}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: reelfarm
spec:
  selector:
    app.kubernetes.io/name: reelfarm
    app.kubernetes.io/component: scheduler
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reelfarm-scheduler
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: reelfarm
      app.kubernetes.io/component: scheduler
