import os

TOPIC = os.getenv('ORDERS_TOPIC', 'orders')
SESSION_TIMEOUT_MS: int = int(os.environ.get("SESSION_MS", "12000"))
SASL_PASSWORD = 'FAKE-SECRET-4'
