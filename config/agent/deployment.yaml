apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetwright-agent
  namespace: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
spec:
  replicas: 1
  # The old pod holds the lease, so it must be free to go before the new one is ready.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetwright-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetwright-agent
    spec:
      serviceAccountName: fleetwright-agent
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: fleetwright
          args: [agent, "--health-addr=:9440"]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # Decides how many Helm processes run at once.
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          ports:
            - name: health
              containerPort: 9440
          # Loading the code can take a while on a busy node.
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # Where Helm works.
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
