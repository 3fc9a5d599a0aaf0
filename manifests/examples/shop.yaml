# A small web application, as a tenant would write it. Nothing in it knows of Weir.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: shop
  labels: {app: shop}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pages
  namespace: shop
  labels: {app: shop}
data:
  index.html: <h1>Welcome to the shop</h1>
---
apiVersion: v1
kind: Secret
metadata:
  name: payments
  namespace: shop
  labels: {app: shop}
stringData:
  api-key: an-example-not-a-real-key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      serviceAccountName: web
      containers:
      - name: web
        image: nginxinc/nginx-unprivileged:stable-alpine
        ports:
        - {name: http, containerPort: 8080}
        env:
        - name: PAYMENTS_API_KEY
          valueFrom:
            secretKeyRef: {name: payments, key: api-key}
        volumeMounts:
        - {name: pages, mountPath: /usr/share/nginx/html}
      volumes:
      - name: pages
        configMap: {name: pages}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  labels: {app: shop}
spec:
  selector: {app: shop}
  ports:
  - {name: http, port: 80, targetPort: http}
