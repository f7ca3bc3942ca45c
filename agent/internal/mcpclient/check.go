package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/internal/checkup"
)

const maxNamesShown = 8

// Check starts or reaches a server for "turnlog doctor", and calls no tool. If it works, tools are their names.
func Check(ctx context.Context, opts Options) (finding checkup.Finding, tools []string) {
	finding.Part = "tool server " + opts.Server.Name
	conn, err := Dial(ctx, opts)
	if failed, ok := errors.AsType[*StartError](err); ok {
		finding.Outcome, finding.Detail, finding.Words, finding.Next = checkup.Broken, failed.What, failed.Words, failed.Next
		return finding, nil
	}
	defer conn.Close()
	switch tools = conn.ToolNames(); {
	case len(tools) == 0:
		finding.Outcome, finding.Detail, finding.Next = checkup.Warning, "It has no tools.", "Check its arguments and settings."
	case len(tools) > maxNamesShown:
		finding.Detail = fmt.Sprintf("It offers %s and %d more.", strings.Join(tools[:maxNamesShown], ", "), len(tools)-maxNamesShown)
	default:
		finding.Detail = fmt.Sprintf("It offers %s.", strings.Join(tools, ", "))
	}
	return finding, tools
}
