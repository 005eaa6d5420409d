spring:
  kafka:
    bootstrap-servers: kafka.example.test:9092
    consumer:
      group-id: ledger
app:
  topic: payments
