package events

import (
	"context"
	"os"
	"time"

	"github.com/IBM/sarama"
)

func newProducer(brokers []string) (sarama.SyncProducer, error) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Net.ReadTimeout = 5 * time.Second
	return sarama.NewSyncProducer(brokers, config)
}

func Run(ctx context.Context, brokers []string, handler sarama.ConsumerGroupHandler, replay bool) error {
	config := sarama.NewConfig()
	config.Version = sarama.V3_6_0_0
	config.Net.SASL.Password = `FAKE-SECRET-2`
	config.Net.ReadTimeout = 90 * time.Second
	config.Consumer.Group.Rebalance.Timeout = time.Minute * 2
	config.Consumer.Group.InstanceId = os.Getenv("POD_NAME")
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{
		sarama.NewBalanceStrategySticky(),
		sarama.NewBalanceStrategyRange(),
	}
	config.Consumer.Fetch.Default = 2 << 20
	config.Consumer.MaxProcessingTime = time.Second
	if replay {
		config.Consumer.Offsets.Initial = sarama.OffsetOldest
	}
	group, err := sarama.NewConsumerGroup(brokers, "shipping", config)
	if err != nil {
		return err
	}
	defer group.Close()
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{"parcels"}, handler); err != nil {
			return err
		}
	}
	return nil
}
