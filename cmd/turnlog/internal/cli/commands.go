package cli

// Commands are this package's subcommands, to embed in the command line.
type Commands struct {
	Chat       chatCommand       `cmd:"" group:"Sessions" help:"Talk to an agent."`
	Ls         lsCommand         `cmd:"" group:"Sessions" help:"List the sessions, the latest active first."`
	Search     searchCommand     `cmd:"" group:"Sessions" help:"Find words in titles, messages and tool inputs."`
	Status     statusCommand     `cmd:"" group:"Sessions" help:"Show what a session is doing."`
	Send       sendCommand       `cmd:"" group:"Sessions" help:"Send input to a session, or start one."`
	Tail       tailCommand       `cmd:"" group:"Sessions" help:"Follow a session's conversation."`
	Gates      gatesCommand      `cmd:"" group:"Sessions" help:"List the gates that wait for an answer."`
	Answer     answerCommand     `cmd:"" group:"Sessions" help:"Answer a gate."`
	Messages   messagesCommand   `cmd:"" group:"Sessions" help:"Print a session's conversation as it stands."`
	Diff       diffCommand       `cmd:"" group:"Sessions" help:"Show what a session has changed in its worktree."`
	Update     updateCommand     `cmd:"" group:"Sessions" help:"Change a session's title, metadata or settings, or archive it."`
	Rewind     rewindCommand     `cmd:"" group:"Sessions" help:"Run a turn again, with its own input or another."`
	Fork       forkCommand       `cmd:"" group:"Sessions" help:"Start a session with a copy of another's conversation."`
	Interrupt  interruptCommand  `cmd:"" group:"Sessions" help:"Stop a session's running turn."`
	Rm         rmCommand         `cmd:"" group:"Sessions" help:"Delete sessions for good."`
	Export     exportCommand     `cmd:"" group:"Sessions" help:"Write a session to standard output."`
	Import     importCommand     `cmd:"" group:"Sessions" help:"Load an exported session."`
	Usage      usageCommand      `cmd:"" group:"Sessions" help:"Add up tokens and cost."`
	Token      tokenCommand      `cmd:"" help:"Create, list and revoke named tokens."`
	Webhook    webhookCommand    `cmd:"" help:"List the webhooks, and try one."`
	EraseOwner eraseOwnerCommand `cmd:"" help:"Delete all of an end user's sessions and tokens for good."`
	Completion completionCommand `cmd:"" help:"Print the script that lets bash, zsh or fish complete these commands."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:""`
}

// The exit codes beside 0, 1 for any other error, and the parser's 80 for wrong usage.
const (
	exitTurnFailed      = 3
	exitTurnInterrupted = 4
	exitTimeout         = 5
	exitDenied          = 6
	exitSignal          = 130
)

// exitError ends the program with its own code.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }
func (e exitError) ExitCode() int { return e.code }

// scripted is the flags of a subcommand that scripts can read.
type scripted struct {
	Remote
	JSON bool `name:"json" help:"Print JSON, one object to a line."`
}

// report prints v for a script, or else a sentence for a person.
func (s scripted) report(v any, sentence string) error {
	if s.JSON {
		return PrintJSON(v)
	}
	return printLine(sentence)
}

// sessionArg is the first argument of most subcommands.
type sessionArg struct {
	Session string `arg:"" help:"A session's id, or the start of it."`
}
