apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetwright-dashboard
  namespace: fleetwright-system
spec:
  # Sessions are in its memory.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetwright-dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetwright-dashboard
    spec:
      serviceAccountName: fleetwright-dashboard
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: dashboard
          image: fleetwright
          args:
            - ui
            - --controller-namespace=$(NAMESPACE)
            - --url=$(URL)
            - --oidc-issuer=$(ISSUER)
            - --oidc-client-id=$(CLIENT_ID)
            - --oidc-client-secret-file=/etc/oidc/client-secret
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: URL
              valueFrom:
                secretKeyRef: { name: fleetwright-dashboard, key: url }
            - name: ISSUER
              valueFrom:
                secretKeyRef: { name: fleetwright-dashboard, key: issuer }
            - name: CLIENT_ID
              valueFrom:
                secretKeyRef: { name: fleetwright-dashboard, key: client-id }
          ports:
            - name: http
              containerPort: 7340
          # It listens once it has listed the fleet.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 192Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: oidc, mountPath: /etc/oidc, readOnly: true }
      volumes:
        - name: oidc
          secret: { secretName: fleetwright-dashboard }
---
apiVersion: v1
kind: Service
metadata:
  name: fleetwright-dashboard
  namespace: fleetwright-system
spec:
  selector:
    app.kubernetes.io/name: fleetwright-dashboard
  ports:
    - { name: http, port: 80, targetPort: http }
