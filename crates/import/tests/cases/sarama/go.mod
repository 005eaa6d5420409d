module example.com/shipping

go 1.23

require (
	github.com/IBM/sarama v1.43.3
	github.com/google/uuid v1.6.0
)

require github.com/segmentio/kafka-go v0.4.47 // indirect
