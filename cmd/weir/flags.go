package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/cmd/weir/internal/screen"
)

const positionHelp = `Positions:
  beginning, end, current     current is a group's commit
  end-10, current+1           so many offsets from there, in each partition
  1200                        that offset
  2027-01-02T09:00:00+05:30   a time; with no zone, as in "2027-01-02 09:00", it is local
  @1798880400000              a time in epoch milliseconds
  -2h, "3d ago"               a time before now`

// positionFlag is a position and how the user wrote it, which is empty if they did not.
type positionFlag struct {
	weir.Position
	name, text string
}

func (p *positionFlag) add(cmd *cobra.Command, name, usage string) {
	p.name = name
	cmd.Flags().Var(p, name, usage)
	offer(cmd, name, "beginning", "end", "end-10", "-1h")
}

func (p *positionFlag) Set(text string) (err error) {
	p.text = text
	p.Position, err = weir.ParsePosition(text)
	return err
}

func (p *positionFlag) String() string { return p.text }

func (*positionFlag) Type() string { return "position" }

// echo shows which instant each time stands for.
func (a *app) echo(positions ...positionFlag) {
	for _, p := range positions {
		if t, ok := p.Time(); ok {
			a.notef("--%s %s is %s (@%d)", p.name, p.text, t.Local().Format(screen.TimeLayout), t.UnixMilli())
		}
	}
}

// rangeFlags choose a stretch of a topic.
type rangeFlags struct {
	from, to   positionFlag
	partitions []int32
	follow     bool
}

func (f *rangeFlags) addRange(cmd *cobra.Command) {
	f.from.add(cmd, "from", "where to start (default beginning)")
	f.to.add(cmd, "to", "where to stop, not included (default end)")
	cmd.Flags().Int32SliceVarP(&f.partitions, "partition", "p", nil, "only these `partitions`")
	cmd.Flags().Lookup("partition").DefValue = ""
}

// openRange checks the flags, and connects.
func (a *app) openRange(ctx context.Context, topic string, f rangeFlags) (weir.Range, error) {
	from, fromIsTime := f.from.Time()
	if to, toIsTime := f.to.Time(); fromIsTime && toIsTime && to.Before(from) {
		return weir.Range{}, usagef("--to %s is before --from %s", f.to.text, f.from.text)
	}
	for _, p := range []weir.Position{f.from.Position, f.to.Position} {
		if strings.HasPrefix(p.String(), weir.Current().String()) {
			return weir.Range{}, usagef("current is a group's commit, and a range has no group: see weir offsets show")
		}
	}
	a.echo(f.from, f.to)
	err := a.connect(ctx)
	if err == nil && !f.follow {
		a.giveUpOnOutage(ctx)
	}
	return weir.Range{Topic: topic, Partitions: f.partitions, From: f.from.Position, To: f.to.Position, Follow: f.follow}, err
}

// enumFlag fits one of the library's enums to a flag.
type enumFlag struct{ flag.Value }

func (enumFlag) Type() string { return "name" }

// must is for errors that only a misspelt flag name can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// takes checks the arguments against the names in a command's Use, of which those in brackets are optional.
func takes(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) > len(names):
		return fmt.Errorf("%q is one argument too many: put quotes around a value with spaces", args[len(names)])
	case len(args) < len(names) && names[len(args)][0] != '[':
		return fmt.Errorf("%s is missing", names[len(args)])
	case slices.Contains(args, ""):
		return fmt.Errorf("%s is empty", names[slices.Index(args, "")])
	default:
		return nil
	}
}

// refuseEmptyFlags keeps an unset shell variable from lifting a filter, or choosing another cluster.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if mayBeEmpty := f.Name == "key" || f.Name == "tombstone"; !mayBeEmpty && (len(values) == 0 || slices.Contains(values, "")) {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
	})
	return err
}

// parent returns a command that only holds others.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}
