# On the hub: keeps a copy of the tenant acme's application (shop.yaml) on every edge.
apiVersion: weir.dev/v1alpha1
kind: Mirror
metadata:
  name: shop
spec:
  from:
    clusters: {names: [acme]}
    namespaces: {names: [shop]}
  resources:
  - {apiVersion: apps/v1, kind: Deployment}
  - {apiVersion: v1, kind: Service}
  - {apiVersion: v1, kind: ConfigMap}
  - {apiVersion: v1, kind: ServiceAccount}
  # Secrets must be chosen, by a selector or by names.
  - apiVersion: v1
    kind: Secret
    selector:
      matchLabels: {app: shop}
  to:
    clusters: {}
