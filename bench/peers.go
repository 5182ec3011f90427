package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	poolsName     = "franz-go with pools"
	saramaName    = "sarama"
	kafkaGoName   = "kafka-go"
	confluentName = "confluent-kafka-go"
	kcatName      = "kcat"
)

// confluent has a consumer and a producer only under the build tag of that name. Its runs use a second
// build of this program, so that cgo and librdkafka weigh on no other contender.
var confluent struct {
	consumer consumer
	producer producer
	program  string // the path of that build, once the runner has made it
}

func confluentPeer(r run) contender {
	return contender{name: confluentName, run: r, command: func(ctx context.Context) (_ []string, err error) {
		if confluent.program == "" {
			confluent.program, err = build(ctx, "bench-confluent", ".", "-tags=confluent", ".")
		}
		return []string{confluent.program, "-trial"}, err
	}}
}

// build returns the path of a Go program in the user's cache. It is quick when nothing has changed.
func build(ctx context.Context, name, module string, args ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "weir", "bench-bin", name)
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-C", module, "-buildvcs=false", "-o", path}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w: %s", name, err, out)
	}
	return path, nil
}
