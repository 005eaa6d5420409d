apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 6
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: ledger
          image: ledger:1.0
          readinessProbe:
            httpGet: {path: /actuator/health/readiness, port: 8080}
