apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 6
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: orders
          image: orders:1.0
          env:
            - name: KAFKA_TOPIC
              value: orders
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
            initialDelaySeconds: 10
