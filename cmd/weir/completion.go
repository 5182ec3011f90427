package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-stream/weir/cmd/weir/internal/screen"
)

const completionTimeout = 2 * time.Second

// complete has the shell complete the first argument with names from the cluster, and any other with files.
func (a *app) complete(list func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if a.log = slog.New(slog.DiscardHandler); a.connect(ctx) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names := slices.DeleteFunc(list(ctx), func(name string) bool { return screen.Escape(name) != name })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) topicNames(ctx context.Context) []string {
	topics, _ := a.admin.ListTopics(ctx)
	return topics.Names()
}

func (a *app) groupNames(ctx context.Context) []string {
	groups, _ := a.admin.ListGroups(ctx)
	return groups.Groups()
}

// offer has the shell complete a flag with these values.
func offer[T any](cmd *cobra.Command, name string, values ...T) {
	var words []string
	for _, value := range values {
		words = append(words, fmt.Sprint(value))
	}
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}
