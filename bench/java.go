package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const (
	javaName             = "Java client"
	springName           = "Spring Kafka"
	parallelConsumerName = "Confluent Parallel Consumer"
)

// The folders in which pom.xml puts its two releases of kafka-clients.
const currentClient, olderClient = "current-client", "older-client"

// The Java peers. Each warms its JVM before it starts its meter, and speaks TLS if the order says so.
var (
	// These two do as [drain] does.
	javaConsumer   = javaPeer(javaName, currentClient, "consume")
	springConsumer = javaPeer(springName, currentClient, "spring")

	// javaParallelConsumer does as evenCost.drain does.
	javaParallelConsumer = javaPeer(parallelConsumerName, olderClient, "by-key")

	// javaProducer does as [produceAll] does. It takes its records from the order's topic, so its
	// workload must not be marked as unloaded.
	javaProducer = javaPeer(javaName, currentClient, "produce")
)

// On two cores the serial collector takes the least CPU and memory. Left alone, the JVM would size
// its heap by the machine; this one starts small, and grows only for what stays alive.
var javaOptions = []string{
	"-XX:+UseSerialGC", "-Xmn64m", "-Xms128m", "-Xmx2g",
	"-XX:-UseDynamicNumberOfCompilerThreads", // so that their time can be left out
	"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
}

//go:embed java/pom.xml java/src
var javaSources embed.FS

func javaPeer(name, client, job string) contender {
	return contender{name: name, command: func(ctx context.Context) ([]string, error) { return javaCommand(ctx, client, job) }}
}

// javaCommand returns the command line for one of the jobs in Main.java.
func javaCommand(ctx context.Context, client string, job ...string) ([]string, error) {
	folder, err := buildJava(ctx)
	if err != nil {
		return nil, fmt.Errorf("building the Java peers: %w", err)
	}
	classpath := fmt.Sprintf("%[1]s/classes:%[1]s/dependency/*:%[1]s/%s/*", folder, client)
	return slices.Concat([]string{"java"}, javaOptions, []string{"-cp", classpath, "bench.Main"}, job), nil
}

// buildJava returns a folder in the user's cache that holds the build of today's sources.
func buildJava(ctx context.Context) (folder string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum, err := fingerprint(javaSources)
	if err != nil {
		return "", err
	}
	folder = filepath.Join(cache, "weir", "bench-java", sum)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return folder, err
	}

	log.Print("building the Java peers")
	partial := fmt.Sprint(folder, ".", os.Getpid()) // An interrupted build must not pass for a whole one.
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()
	if out, err := exec.CommandContext(ctx, "mvn", "-q", "-B", "-f", "java/pom.xml", "-Doutput="+partial).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	if err := os.Rename(partial, folder); err != nil && !errors.Is(err, fs.ErrExist) { // Another process may have been quicker.
		return "", err
	}
	return folder, nil
}

// fingerprint changes with the name or the content of any file.
func fingerprint(files fs.FS) (string, error) {
	sum := sha256.New()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, path)
		fmt.Fprintf(sum, "%q %q\n", path, text)
		return err
	})
	return fmt.Sprintf("%.8x", sum.Sum(nil)), err
}
