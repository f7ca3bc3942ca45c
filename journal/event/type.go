// Package event is the vocabulary of a session's journal: its events, messages,
// content blocks and gates, in the JSON form that is both stored and served.
package event

// The kinds of stream in a journal. They are part of the stored format.
const (
	SessionStream = 's'
	RelayStream   = 'r'
	TokenStream   = 't'

	FileStream     = 'f' // an uploaded file
	FileNoteStream = 'n' // the files that a change under way may leave with no session
)

// Type names an event. Clients should skip types that they do not know.
type Type string

// The enduring events.
const (
	SessionStarted      Type = "SessionStarted"
	LoopStarted         Type = "LoopStarted"
	TurnStarted         Type = "TurnStarted"
	SessionActive       Type = "SessionActive"
	StepDone            Type = "StepDone"
	TurnDone            Type = "TurnDone"
	TurnFailed          Type = "TurnFailed"
	TurnInterrupted     Type = "TurnInterrupted"
	LoopIdle            Type = "LoopIdle"
	SessionIdle         Type = "SessionIdle"
	InputQueued         Type = "InputQueued"
	InputCancelled      Type = "InputCancelled"
	GateOpened          Type = "GateOpened"
	PermissionRequested Type = "PermissionRequested"
	PermissionDecided   Type = "PermissionDecided"
	UserInputRequested  Type = "UserInputRequested"
	GateResolved        Type = "GateResolved"
	RestoreStarted      Type = "RestoreStarted"
	RestoreDone         Type = "RestoreDone"
	ContextTrimmed      Type = "ContextTrimmed"
	ContextLost         Type = "ContextLost"
	SessionUpdated      Type = "SessionUpdated"
	Rewound             Type = "Rewound"
	FileAdded           Type = "FileAdded"
	PlanUpdated         Type = "PlanUpdated"
	FilesChanged        Type = "FilesChanged"
	AgentChanged        Type = "AgentChanged"
)

// The private records of a session. They use sequence numbers, but never reach a client.
const (
	StepSaved Type = "StepSaved" // what the running step has gained since it was last saved
	MemoSaved Type = "MemoSaved" // the agent's own note about the session
	KeyUsed   Type = "KeyUsed"   // an idempotency key and the reply that it got

	TurnHeld      Type = "TurnHeld"      // the open turn's input has yet to reach the agent
	TurnDelivered Type = "TurnDelivered" // it may have now
	TurnParked    Type = "TurnParked"    // a held turn waits for its session's restore

	InstructionsSaved Type = "InstructionsSaved" // the text of the setting, which end users must not see

	FieldsSaved  Type = "FieldsSaved"  // the extra fields of a stock client's request, for the open turn's remote agent
	FieldsQueued Type = "FieldsQueued" // those of the input that was queued just before
	AnswersHeld  Type = "AnswersHeld"  // the answers to the gates just opened have yet to reach the agent

	FolderSaved Type = "FolderSaved" // the folder and branch that the session works in, which mean nothing on another machine

	ProcessAwaited Type = "ProcessAwaited" // the open turn waits for a place among the agents' processes
	ProcessGranted Type = "ProcessGranted" // it no longer does
)

// typeByTag is part of the stored format: add to it, never renumber.
var typeByTag = [256]Type{
	1: SessionStarted, 2: LoopStarted, 3: TurnStarted, 4: SessionActive, 5: StepDone,
	6: TurnDone, 7: TurnFailed, 8: TurnInterrupted, 9: LoopIdle, 10: SessionIdle,
	11: InputQueued, 12: InputCancelled, 13: GateOpened, 14: PermissionRequested,
	15: PermissionDecided, 16: UserInputRequested, 17: GateResolved,
	18: RestoreStarted, 19: RestoreDone, 20: ContextTrimmed, 21: ContextLost,
	22: SessionUpdated, 23: Rewound, 24: FileAdded,
	28: PlanUpdated, 29: FilesChanged, 30: AgentChanged,

	firstPrivateTag: StepSaved, 129: MemoSaved, 130: KeyUsed, 131: TurnHeld, 132: TurnDelivered, 133: TurnParked,
	134: InstructionsSaved, 135: FieldsSaved, 136: FieldsQueued, 137: AnswersHeld, 138: FolderSaved,
	141: ProcessAwaited, 142: ProcessGranted,
}

const firstPrivateTag = 128

var tagByType = func() map[Type]uint8 {
	tags := map[Type]uint8{}
	for tag, t := range typeByTag {
		if t != "" {
			tags[t] = uint8(tag)
		}
	}
	return tags
}()

// Tag is the byte that marks t's records in the journal, so that folds and
// streams need not decode them. It is 0 for an unknown type.
func (t Type) Tag() uint8 { return tagByType[t] }

// Private reports whether t is a record that clients must never see.
func (t Type) Private() bool { return t.Tag() >= firstPrivateTag }

// TypeOf is the inverse of [Type.Tag]. It is empty for an unknown tag.
func TypeOf(tag uint8) Type { return typeByTag[tag] }
