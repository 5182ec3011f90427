package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// setup is what a result was measured on.
type setup struct {
	Machine string `json:"machine"`
	Peers   string `json:"peers"`
}

// describeSetup asks the system and the build. It leaves out what they do not say.
func describeSetup(ctx context.Context, kafka *cluster) setup {
	output := func(command ...string) string {
		out, _ := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
		return string(out)
	}
	file := func(path string) string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
	var brokers string
	if versions, err := kafka.ApiVersions(ctx); err == nil && len(versions) > 0 {
		brokers = fmt.Sprintf("%s, %d broker(s)", versions.Sorted()[0].VersionGuess(), len(versions))
	}
	const mavenVersion = `</artifactId>\s*<version>(.*?)<`
	modules, pom := file("go.mod"), file("java/pom.xml")
	return setup{
		Machine: listFound(
			fmt.Sprintf("%s/%s with %d cores", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0)),
			found("%s", `model name\s*: (.*)`, file("/proc/cpuinfo")),
			found("Go %s", `go(.*)`, runtime.Version()),
			found("Java %s", `version "(.*?)"`, output("java", "-version")),
			found("Kafka %s", `v(\d.*)`, brokers)),
		Peers: listFound(
			found("franz-go %s", `/franz-go v(\S+)`, modules),
			found("sarama %s", `/sarama v(\S+)`, modules),
			found("kafka-go %s", `/kafka-go v(\S+)`, modules),
			found("confluent-kafka-go %s", `/confluent-kafka-go/v2 v(\S+)`, modules),
			found("kcat %s on librdkafka %s", `Version (\S+) .*librdkafka (\S+)`, output(kcatName, "-V")),
			found(javaName+" %s", `>kafka-clients`+mavenVersion, pom),
			found(springName+" %s", `>spring-kafka`+mavenVersion, pom),
			found(parallelConsumerName+" %s", `>parallel-consumer-core`+mavenVersion, pom)),
	}
}

// found formats the groups of a pattern's first match, if it has one.
func found(format, pattern, text string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	var groups []any
	for _, group := range match[1:] {
		groups = append(groups, group)
	}
	return fmt.Sprintf(format, groups...)
}

func listFound(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), "; ")
}
