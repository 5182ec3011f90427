package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/cmd/weir/internal/output"
)

type consumeFlags struct {
	rangeFlags
	registry          registryFlags
	format, tombstone string
	keys, headers     []string
	limit             int64
	uncommitted       bool

	group     weir.ConsumerConfig
	startTime positionFlag
}

func (a *app) consumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print a range of a topic and exit, or go on with --follow. That touches no group.
With --group it joins the group, starts at its commits, and commits what it has written out.

Formats:
  value      each value on a line
  records    JSON Lines that "weir produce --format records" loads back byte for byte
  TEMPLATE   text with {topic} {partition} {offset} {timestamp} {time} {key} {value} {headers} {header:NAME}

` + positionHelp,
		Example: `  weir consume orders --from end-10 --follow
  weir consume orders --from "2027-01-02 09:00" --to "2027-01-02 10:00" --key customer-7
  weir consume orders --format '{partition}:{offset}\t{key}\t{value}'
  weir consume orders --format records > orders.jsonl
  weir consume orders --group export --max 1000`,
		Args: takes, ValidArgsFunction: a.complete(a.topicNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range []string{"start", "start-time", "deployment", "guarantee", "control-topic"} {
				if cmd.Flags().Changed(name) && f.group.Group == "" {
					return usagef("--%s goes with --group", name)
				}
			}
			if cmd.Flags().Changed("max") && f.limit < 1 {
				return usagef("--max must be at least 1")
			}
			return reword(a.consume(cmd.Context(), args[0], &f))
		},
	}
	f.addRange(cmd)
	f.registry.add(cmd, "print Avro, Protobuf and JSON Schema values as JSON")
	flags := cmd.Flags()
	flags.BoolVar(&f.follow, "follow", false, "wait for new records, until Ctrl-C")
	flags.StringVarP(&f.format, "format", "f", "value", "value, records, or a template")
	flags.StringVar(&f.tombstone, "tombstone", "", "`text` to print for a null value")
	flags.StringArrayVarP(&f.keys, "key", "k", nil, "only records with this `key`; may repeat, and any will do")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "only records with this `name[=value]`; may repeat, and all must match")
	flags.Int64VarP(&f.limit, "max", "n", 0, "stop after printing this `many`")
	flags.BoolVar(&f.uncommitted, "read-uncommitted", false, "also print open and aborted transactions")
	flags.StringVarP(&f.group.Group, "group", "g", "", "consume as a member of this `group`")
	flags.Var(enumFlag{&f.group.Start}, "start", "where a group starts: uncommitted-earliest, -latest or -timestamp; earliest, latest or timestamp override its commits")
	f.startTime.add(cmd, "start-time", "the time for --start uncommitted-timestamp and timestamp")
	flags.StringVar(&f.group.Deployment, "deployment", "", "a --start that overrides commits does so once for this `id`")
	flags.Var(enumFlag{&f.group.Guarantee}, "guarantee", "at-least-once, at-most-once or no-guarantee")
	flags.StringVar(&f.group.ControlTopic, "control-topic", "", "let weir seek move the group through this `topic`")
	for _, name := range []string{"from", "to", "partition"} {
		cmd.MarkFlagsMutuallyExclusive("group", name)
	}
	cmd.MarkFlagsMutuallyExclusive("follow", "to")
	offer(cmd, "format", "value", "records")
	offer(cmd, "start", weir.Strategies()...)
	offer(cmd, "guarantee", weir.AtLeastOnce, weir.AtMostOnce, weir.NoGuarantee)
	return cmd
}

func (a *app) consume(ctx context.Context, topic string, f *consumeFlags) error {
	format, err := output.Parse(f.format, output.Options{Escape: a.stdout.isTerminal(), Tombstone: f.tombstone})
	if err != nil {
		return usagef("--format: %w", err)
	}
	codecs, err := f.registry.codecs()
	if err != nil {
		return err
	}
	if f.follow && f.registry.url != "" {
		codecs.key, codecs.value = patient{codecs.key, a.log}, patient{codecs.value, a.log}
	}
	collectLessOften()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	p := &printer{consumeFlags: f, codecs: codecs, out: output.NewWriter(a.stdout, format, func(error) { stop() })}
	if f.group.Group != "" {
		err = a.consumeInGroup(reading, topic, p)
	} else {
		err = a.consumeRange(reading, topic, p)
	}
	if flushErr := p.out.Flush(); flushErr != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return flushErr
	}
	if err == nil && !f.follow {
		return ctx.Err() // A script must not take part of a dump for the whole.
	}
	return err
}

func (a *app) consumeRange(ctx context.Context, topic string, p *printer) error {
	r, err := a.openRange(ctx, topic, p.rangeFlags)
	if err != nil {
		return err
	}
	r.ReadUncommitted = p.uncommitted
	// A bar would garble records on the same terminal, and whatever a pipe prints there.
	for record, err := range a.read(ctx, r, !p.follow && a.stdout.isFile()) {
		if err != nil {
			return err
		}
		if more, err := p.print(ctx, record); !more {
			return err
		}
	}
	if p.printed == 0 && p.from.text+p.to.text != "" && ctx.Err() == nil {
		a.notef("there is no record to print from %v to %v", orDefault(r.From, weir.Beginning()), orDefault(r.To, weir.End()))
	}
	return nil
}
